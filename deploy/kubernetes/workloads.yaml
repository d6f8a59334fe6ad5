# Where tasks, services and apps run, and what they and the server may do there.
apiVersion: v1
kind: Namespace
metadata:
  name: talos-workloads
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# This needs a network plugin that enforces it. Without one, a workload finds its canary port open and refuses to run.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: walled-off
  namespace: talos-workloads
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: talos}}
          podSelector: {matchLabels: {app: talos-cloud}}
      ports: [{port: 7070}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: talos}}
          podSelector: {matchLabels: {app: talos-cloud}}
      ports: [{port: 8701}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{port: 53, protocol: UDP}, {port: 53}]
    # The internet, but not for mail. Add any public range that your pods, nodes or database use.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except:
              - 0.0.0.0/8
              - 10.0.0.0/8
              - 100.64.0.0/10
              - 127.0.0.0/8
              - 168.63.129.16/32
              - 169.254.0.0/16
              - 172.16.0.0/12
              - 192.0.0.0/24
              - 192.168.0.0/16
              - 198.18.0.0/15
              - 224.0.0.0/3
      ports:
        - {port: 1, endPort: 24}
        - {port: 26, endPort: 65535}
        - {port: 1, endPort: 65535, protocol: UDP}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: talos-cloud
  namespace: talos-workloads
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: talos-cloud
  namespace: talos-workloads
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: talos-cloud}
subjects:
  - {kind: ServiceAccount, name: talos-cloud, namespace: talos}
