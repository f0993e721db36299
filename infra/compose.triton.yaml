# Adds Triton with TensorRT-LLM on an NVIDIA GPU, and makes it the upstream:
#   docker compose -f infra/compose.yaml -f infra/compose.triton.yaml up --build
x-upstream: &upstream
  environment:
    FRESHGATE_UPSTREAM_URL: grpc://triton:8001
    FRESHGATE_UPSTREAM_MODEL: tensorrt_llm
    FRESHGATE_UPSTREAM_TOKENIZER: Qwen/Qwen2.5-7B-Instruct  # the model in triton/llmapi/model.yaml

services:
  api: *upstream
  worker: *upstream

  triton:
    build:
      context: ..
      dockerfile: infra/Dockerfile.triton
      args:
        TRITON_IMAGE: ${TRITON_IMAGE:?set it to the full name of tritonserver:26.07-trtllm-python-py3 on NGC}
    restart: unless-stopped
    shm_size: 2gb
    ulimits: {memlock: -1}
    environment:
      HF_TOKEN:
    volumes:
      - ./triton/llmapi/model.yaml:/models/tensorrt_llm/1/model.yaml:ro
      - weights:/root/.cache/huggingface
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes: {weights: {}}
