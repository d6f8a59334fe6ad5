apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: caddy, namespace: talos}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
# One replica, since its certificates are on that volume.
apiVersion: apps/v1
kind: Deployment
metadata: {name: caddy, namespace: talos}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: caddy}}
  template:
    metadata: {labels: {app: caddy}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      containers:
        - name: caddy
          image: caddy:2
          env:
            - {name: XDG_CONFIG_HOME, value: /data}
          envFrom:
            - configMapRef: {name: caddy-variables}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: settings, mountPath: /etc/caddy}
            - {name: data, mountPath: /data}
      volumes:
        - {name: settings, configMap: {name: caddy}}
        - {name: data, persistentVolumeClaim: {claimName: caddy}}
---
apiVersion: v1
kind: Service
metadata: {name: caddy, namespace: talos}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local # So that limits see each caller's own address.
  selector: {app: caddy}
  ports:
    - {name: http, port: 80}
    - {name: https, port: 443}
