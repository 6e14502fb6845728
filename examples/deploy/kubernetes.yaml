# Not run by this project's tests. The image is the one that the Dockerfile beside it builds.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pyresque-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: pyresque-worker}
  template:
    metadata:
      labels: {app: pyresque-worker}
    spec:
      # Longer than SHUTDOWN_TIMEOUT, so that the worker can record the jobs that it cuts off.
      terminationGracePeriodSeconds: 130
      containers:
        - name: worker
          image: pyresque-app:0.3.0
          env:
            - {name: QUEUE, value: notification}
            - {name: SCHEDULER, value: "1"}
            - {name: SHUTDOWN_TIMEOUT, value: "120"}
            - {name: LOG_FORMAT, value: json}
            - name: REDIS_BACKEND
              valueFrom:
                secretKeyRef: {name: redis, key: backend}
          readinessProbe:
            exec: {command: [pyresque, health, --ready]}
            periodSeconds: 10
            timeoutSeconds: 8
          livenessProbe:
            exec: {command: [pyresque, health, --live]}
            initialDelaySeconds: 10
            periodSeconds: 30
            timeoutSeconds: 8
