# Written by `handloom deploy` (58a52c68bb53), which does not overwrite your edits.
# Jaeger, which keeps traces in memory.
apiVersion: v1
kind: Service
metadata:
  name: jaeger
spec:
  selector:
    app: jaeger
  ports:
    - name: otlp
      port: 4318
    - name: ui
      port: 16686
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jaeger
spec:
  selector:
    matchLabels:
      app: jaeger
  template:
    metadata:
      labels:
        app: jaeger
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: jaeger
          image: jaegertracing/jaeger:2.10.0
          args:
            - --set=extensions.jaeger_storage.backends.some_storage.memory.max_traces=5000
          env:
            - name: GOMEMLIMIT
              value: 800MiB
          readinessProbe:
            tcpSocket:
              port: 4318
          resources:
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jaeger
spec:
  podSelector:
    matchLabels:
      app: jaeger
  ingress:
    - from:
        - podSelector: {}
