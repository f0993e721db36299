apiVersion: apps/v1
kind: Deployment
metadata:
  name: freshgate-triton
spec:
  replicas: 1
  strategy: {type: Recreate}  # a rolling update would need a second GPU
  selector:
    matchLabels: {app.kubernetes.io/name: freshgate-triton}
  template:
    metadata:
      labels: {app.kubernetes.io/name: freshgate-triton}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: triton
          image: freshgate-triton
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          resources:
            requests: {cpu: "4", memory: 48Gi}
            limits: {nvidia.com/gpu: "1"}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: freshgate-triton
spec:
  selector: {app.kubernetes.io/name: freshgate-triton}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
