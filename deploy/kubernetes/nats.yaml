# Written by `handloom deploy` (dda199520957), which does not overwrite your edits.
# Three NATS servers.
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector:
    app: nats
  ports:
    - name: client
      port: 4222
    - name: route
      port: 6222
    - name: monitor
      port: 8222
  clusterIP: None
  publishNotReadyAddresses: true
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: nats
  template:
    metadata:
      labels:
        app: nats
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
        - name: nats
          image: nats:2.15.1
          args: [--config, /etc/nats/nats-cluster.conf, --http_port, '8222']
          env:
            - name: NATS_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_PASSWORD
            - name: NATS_ROUTE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: handloom
                  key: NATS_ROUTE_PASSWORD
            - name: NATS_ROUTES
              value: '["nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats:6222", "nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats:6222", "nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats:6222"]'
          startupProbe:
            httpGet:
              path: /healthz?js-enabled-only=true
              port: 8222
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz?js-enabled-only=true
              port: 8222
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8222
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: configuration
              mountPath: /etc/nats
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: configuration
          configMap:
            name: nats
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: nats
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: nats
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels:
      app: nats
  ingress:
    - from:
        - podSelector: {}
    - ports:
        - port: 4222
    - ports:
        - port: 8222
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: keda
