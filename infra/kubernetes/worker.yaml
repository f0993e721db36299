apiVersion: apps/v1
kind: Deployment
metadata:
  name: freshgate-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: freshgate-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: freshgate-worker}
    spec:
      enableServiceLinks: false  # a Service named freshgate would set FRESHGATE_PORT to a URL
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: freshgate
          args: [worker]
          envFrom:
            - configMapRef: {name: freshgate}
            - secretRef: {name: freshgate}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 3Gi}
