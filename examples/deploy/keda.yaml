# Scales the Deployment of kubernetes.yaml from 0 to 20 pods. Take `replicas` out of that file.
# The tests check the trigger against the dashboard, but have not run KEDA.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: pyresque-worker
spec:
  scaleTargetRef: {name: pyresque-worker}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  cooldownPeriod: 60
  fallback: {failureThreshold: 3, replicas: 2}  # while the dashboard does not answer
  triggers:
    - type: metrics-api
      metadata:
        # `queue` is the workers' QUEUE, and `default` the namespace.
        url: http://pyresque-dashboard.default.svc:8000/api/runnable?queue=notification
        valueLocation: total
        targetValue: "10"  # running and waiting jobs for each pod: no fewer than its slots
        authMode: bearer
      authenticationRef: {name: pyresque-dashboard}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: pyresque-dashboard
spec:
  secretTargetRef:
    - {parameter: token, name: pyresque-dashboard, key: token}
---
apiVersion: v1
kind: Service
metadata:
  name: pyresque-dashboard
spec:
  selector: {app: pyresque-dashboard}
  ports: [{port: 8000}]
---
# This pod stays up. Its scheduler queues the recurring jobs while there is no worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pyresque-dashboard
spec:
  selector:
    matchLabels: {app: pyresque-dashboard}
  template:
    metadata:
      labels: {app: pyresque-dashboard}
    spec:
      containers:
        - name: dashboard
          image: pyresque-app:0.3.0
          command: [pyresque, web, --host, 0.0.0.0, --port, "8000"]
          env:
            - name: REDIS_BACKEND
              valueFrom:
                secretKeyRef: {name: redis, key: backend}
            - name: WEB_TOKEN
              valueFrom:
                secretKeyRef: {name: pyresque-dashboard, key: token}
        - name: scheduler
          image: pyresque-app:0.3.0
          command: [pyresque-scheduler]
          env:
            - name: REDIS_BACKEND
              valueFrom:
                secretKeyRef: {name: redis, key: backend}
