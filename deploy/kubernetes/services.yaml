# Written by `handloom deploy` (bc837db91bf0), which does not overwrite your edits.
# The gateway, the projector and any agents.
apiVersion: v1
kind: Namespace
metadata:
  name: demo
spec: {}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector:
    app: gateway
  ports:
    - name: http
      port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: gateway
  template:
    metadata:
      labels:
        app: gateway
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
        - name: gateway
          image: localhost/demo-a2a-http-mcp:dev
          args: [gateway, --host=0.0.0.0, --port=8080]
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: HANDLOOM_JAEGER_URL
              value: http://localhost:16686
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: HANDLOOM_TOKEN
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_TOKEN
            - name: HANDLOOM_ANSWER_PRIVATE_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PRIVATE_KEY
            - name: HANDLOOM_ANSWER_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PUBLIC_KEYS
            - name: HANDLOOM_JWT_ISSUER
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_JWT_ISSUER
                  optional: true
            - name: HANDLOOM_JWT_AUDIENCE
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_JWT_AUDIENCE
                  optional: true
            - name: HANDLOOM_JWT_SECRET
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_JWT_SECRET
                  optional: true
            - name: HANDLOOM_JWT_ROLES_CLAIM
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_JWT_ROLES_CLAIM
                  optional: true
            - name: HANDLOOM_OPERATOR_ROLE
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_OPERATOR_ROLE
                  optional: true
            - name: HANDLOOM_VIEWER_ROLE
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_VIEWER_ROLE
                  optional: true
            - name: HANDLOOM_PUBLIC_TEAMS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_PUBLIC_TEAMS
                  optional: true
            - name: HANDLOOM_CORS_ORIGINS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_CORS_ORIGINS
                  optional: true
            - name: HANDLOOM_USER_RUNS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_USER_RUNS
                  optional: true
            - name: HANDLOOM_USER_STREAMS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_USER_STREAMS
                  optional: true
            - name: HANDLOOM_SECRETS_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_SECRETS_PUBLIC_KEYS
                  optional: true
          envFrom:
            - secretRef:
                name: gateway
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8080
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8080
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8080
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 40
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: projector
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: projector
  template:
    metadata:
      labels:
        app: projector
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
        - name: projector
          image: localhost/demo-core:dev
          args: [projector, --health-host=0.0.0.0, --health-port=8081]
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
          envFrom:
            - secretRef:
                name: projector
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8081
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8081
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8081
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 35
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-researcher
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: agent-researcher
  template:
    metadata:
      labels:
        app: agent-researcher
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
        - name: agent-researcher
          image: localhost/demo-openai:dev
          args:
            - serve
            - ./services/handloom/cli/demo_team.py
            - --app=demo
            - --only=researcher
            - --health-host=0.0.0.0
            - --health-port=8082
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: HANDLOOM_ANSWER_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PUBLIC_KEYS
            - name: HANDLOOM_SECRETS_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_SECRETS_KEY
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: OPENAI_API_KEY
          envFrom:
            - secretRef:
                name: agent-researcher
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8082
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8082
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8082
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 35
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-analyst
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: agent-analyst
  template:
    metadata:
      labels:
        app: agent-analyst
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
        - name: agent-analyst
          image: localhost/demo-gemini:dev
          args:
            - serve
            - ./services/handloom/cli/demo_team.py
            - --app=demo
            - --only=analyst
            - --health-host=0.0.0.0
            - --health-port=8083
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: HANDLOOM_ANSWER_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PUBLIC_KEYS
            - name: HANDLOOM_SECRETS_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_SECRETS_KEY
            - name: GEMINI_API_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: GEMINI_API_KEY
          envFrom:
            - secretRef:
                name: agent-analyst
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8083
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8083
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8083
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 35
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-writer
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: agent-writer
  template:
    metadata:
      labels:
        app: agent-writer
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
        - name: agent-writer
          image: localhost/demo-openai:dev
          args:
            - serve
            - ./services/handloom/cli/demo_team.py
            - --app=demo
            - --only=writer
            - --health-host=0.0.0.0
            - --health-port=8084
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: HANDLOOM_ANSWER_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PUBLIC_KEYS
            - name: HANDLOOM_SECRETS_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_SECRETS_KEY
            - name: DEEPSEEK_API_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: DEEPSEEK_API_KEY
          envFrom:
            - secretRef:
                name: agent-writer
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8084
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8084
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8084
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 35
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-mission
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: agent-mission
  template:
    metadata:
      labels:
        app: agent-mission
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
        - name: agent-mission
          image: localhost/demo-anthropic:dev
          args:
            - serve
            - ./services/handloom/cli/demo_team.py
            - --app=demo
            - --only=mission
            - --health-host=0.0.0.0
            - --health-port=8085
          env:
            - name: NATS_URL
              value: nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - name: NATS_USER
              value: handloom
            - name: HANDLOOM_DRAIN
              value: '25'
            - name: HANDLOOM_LOG_FORMAT
              value: json
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://jaeger:4318
            - name: OTEL_METRICS_EXPORTER
              value: none
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: HANDLOOM_ANSWER_PUBLIC_KEYS
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_ANSWER_PUBLIC_KEYS
            - name: HANDLOOM_SECRETS_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: HANDLOOM_SECRETS_KEY
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: ANTHROPIC_API_KEY
          envFrom:
            - secretRef:
                name: agent-mission
                optional: true
          startupProbe:
            httpGet:
              path: /healthz
              port: 8085
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8085
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: 8085
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      terminationGracePeriodSeconds: 35
      volumes:
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
