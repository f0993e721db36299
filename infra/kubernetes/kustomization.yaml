# The API, the workers and Triton. Redis, Temporal and the bucket are yours: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml, triton.yaml]
images:
  - {name: freshgate, newName: registry.example.com/freshgate, newTag: 0.1.0}
  - {name: freshgate-triton, newName: registry.example.com/freshgate-triton, newTag: 0.1.0}
configMapGenerator:
  - name: freshgate
    envs: [settings.env]
