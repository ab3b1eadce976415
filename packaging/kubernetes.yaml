# Seawall as a sidecar, for Kubernetes 1.29 or later. Set both images and both hosts, and then:
#   kubectl create secret generic seawall --from-literal=DB_PASSWORD=...
#   kubectl apply -f packaging/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: seawall
data:
  seawall.yaml: |
    listen: 127.0.0.1:6380
    probes: ":6382"
    memory: 256MB
    client_memory: 128MB
    threads: 2
    redis: redis://redis:6379
    origins:
      shop:
        url: postgres://app:${DB_PASSWORD}@postgres/shop
        fleet_rate: 2000/s
    caches:
      product:
        key: product:{id}
        origin: shop
        table: product
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6382"}
    spec:
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: seawall
          image: registry.example/seawall:0.1.0
          restartPolicy: Always # a sidecar: it starts before the application, and stops after it
          envFrom:
            - secretRef: {name: seawall}
          ports:
            - {name: probes, containerPort: 6382}
          startupProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: seawall-config, mountPath: /etc/seawall, readOnly: true}
            - {name: seawall-state, mountPath: /var/lib/seawall}
      containers:
        - name: shop
          image: registry.example/shop:1.0
          env:
            - {name: REDIS_URL, value: "redis://127.0.0.1:6380"}
      volumes:
        - name: seawall-config
          configMap: {name: seawall}
        - name: seawall-state
          emptyDir: {}
