apiVersion: apps/v1
kind: Deployment
metadata:
  name: freshgate-api
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: freshgate-api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: freshgate-api}
    spec:
      enableServiceLinks: false  # a Service named freshgate would set FRESHGATE_PORT to a URL
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: freshgate
          args: [api]
          envFrom:
            - configMapRef: {name: freshgate}
            - secretRef: {name: freshgate}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 3Gi}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          # Not /readyz: with Redis down every replica would leave the Service, though each can still call the model.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec: {command: [sleep, "20"]}  # replies in flight finish while the Service stops sending more
---
apiVersion: v1
kind: Service
metadata:
  name: freshgate-api
spec:
  selector: {app.kubernetes.io/name: freshgate-api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: freshgate-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: freshgate-api}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: freshgate-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: freshgate-api}
