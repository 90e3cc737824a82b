# Written by `handloom deploy` (827f0847018b), which does not overwrite your edits.
# An example of scaling each agent on its backlog. It needs KEDA:
# kubectl apply -f kubernetes/scaling.yaml
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: agent-researcher
  namespace: demo
spec:
  scaleTargetRef:
    name: agent-researcher
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.demo.svc:8222
        account: $G
        stream: handloom_events_default
        lagThreshold: '200'
        consumer: demo~researcher
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: agent-analyst
  namespace: demo
spec:
  scaleTargetRef:
    name: agent-analyst
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.demo.svc:8222
        account: $G
        stream: handloom_events_default
        lagThreshold: '200'
        consumer: demo~analyst
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: agent-writer
  namespace: demo
spec:
  scaleTargetRef:
    name: agent-writer
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.demo.svc:8222
        account: $G
        stream: handloom_events_default
        lagThreshold: '200'
        consumer: demo~writer
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: agent-mission
  namespace: demo
spec:
  scaleTargetRef:
    name: agent-mission
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.demo.svc:8222
        account: $G
        stream: handloom_events_default
        lagThreshold: '200'
        consumer: demo~mission:chooser
