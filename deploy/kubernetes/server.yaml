apiVersion: v1
kind: Namespace
metadata:
  name: talos
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: talos-cloud, namespace: talos}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: talos-cloud, namespace: talos}
spec:
  replicas: 2
  selector: {matchLabels: {app: talos-cloud}}
  template:
    metadata: {labels: {app: talos-cloud}}
    spec:
      serviceAccountName: talos-cloud
      enableServiceLinks: false
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 10000
        runAsGroup: 10000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: talos
          imagePullPolicy: IfNotPresent
          command: [talos-cloud, serve, --host, 0.0.0.0]
          env:
            - {name: TALOS_CLOUD_DATA, value: /etc/talos}
          envFrom:
            # DATABASE_URL, TALOS_CLOUD_SECRET and the providers' keys.
            - secretRef: {name: talos-cloud}
          readinessProbe: {httpGet: {path: /readyz, port: 8700}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: 8700}, initialDelaySeconds: 60, timeoutSeconds: 10}
          # Requests still arrive for a moment after a pod is told to stop.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/talos}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: talos-cloud}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: talos-cloud, namespace: talos}
spec:
  selector: {app: talos-cloud}
  ports:
    - {name: dashboard, port: 8700}
    - {name: apps, port: 8703}
---
apiVersion: v1
kind: Service
metadata: {name: talos-cloud-inner, namespace: talos}
spec:
  selector: {app: talos-cloud}
  ports:
    - {name: inner, port: 8701}
    - {name: canary, port: 8702} # Keep it: that workloads cannot reach it is how they know that the policy holds.
