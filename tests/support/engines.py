"""Real Podman, a real Kubernetes of one node, and real Gitea, each in a box."""

import json
import os
import secrets
import ssl

import httpx

from support.box import HOST, OTHER_PUBLIC, PUBLIC, ROOT, program
from support.user import eventually

NODE, PODS = "10.77.0.1", "10.78.0.0/24"


class Podman:
    inner_host = "10.213.0.1"

    def __init__(self, box):
        self.box, self.variables = box, {}
        self._words = [program("podman"), "--cgroup-manager=cgroupfs", "--events-backend=none"]
        box.run(*self._words, "load", "-qi", box.images / "images.tar")
        self.settings = f'engine = "podman"\nprogram = {json.dumps(self._words)}\ndns = []'

    def podman(self, *words):
        return self.box.run(*self._words, *words)

    def running(self):
        return self.podman("ps", "-a", "--format", "{{.Names}}").split()

    def kill(self, workload):
        self.podman("kill", workload)

    def disks(self, cloud):
        return [path.stem for path in cloud.data.glob("disks/*.img")]

    def trouble(self):
        return self.podman("ps", "-a")

    def open_the_network(self):
        self.box.run("nft", "flush table inet talos")

    def reset(self):
        self.podman("rm", "-af", "-t0")
        self.box.run("sh", "-c", "findmnt -rno TARGET -t ext4 | grep /disks/ | xargs -r umount")


class Kubernetes:
    """The server has only the rights that deploy/kubernetes gives it. It runs on the node, and not in a pod."""

    inner_host = NODE

    def __init__(self, box):
        self.box, self._own = box, box.folder
        self._start_control_plane()
        self._start_node()
        self.kubectl("apply", "-k", ROOT / "deploy/kubernetes")
        public = [{"op": "add", "path": "/spec/egress/2/to/0/ipBlock/except/-", "value": f"{HOST}/32"}]  # As docs ask.
        self.kubectl(
            "-n", "talos-workloads", "patch", "networkpolicy/walled-off", "--type=json", "-p", json.dumps(public)
        )
        self.kubectl("-n", "talos", "scale", "deployment", "--all", "--replicas=0")
        token = eventually(
            lambda: self.kubectl("-n", "talos", "create", "token", "talos-cloud", "--duration=9h", check=False)
        )
        self.variables = {"KUBECONFIG": self._config("server", token.strip())}
        self.settings = f'engine = "kubernetes"\ninner_url = "http://{NODE}:8701"\nstorage_class = "folders"'
        folders = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "folders"}}
        folders |= {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
        self.kubectl("apply", "-f", "-", given=json.dumps(folders))
        self.kubectl("apply", "-f", "-", given="\n".join(json.dumps(self._volume(number)) for number in range(30)))
        eventually(lambda: " Ready" in self.kubectl("get", "nodes"), 120)
        eventually(lambda: "default" in self.kubectl("-n", "talos-workloads", "get", "serviceaccounts"), 120)
        self._enforce_policy()

    def _config(self, name, token):
        cluster = {"server": f"https://{NODE}:6443", "certificate-authority": f"{self._own}/certificates/apiserver.crt"}
        config = {"apiVersion": "v1", "kind": "Config", "current-context": "k"}
        config |= {"clusters": [{"name": "k", "cluster": cluster}], "users": [{"name": "k", "user": {"token": token}}]}
        config |= {"contexts": [{"name": "k", "context": {"cluster": "k", "user": "k"}}]}
        (path := self._own / f"{name}.json").write_text(json.dumps(config))
        return str(path)

    def _start_control_plane(self):
        box, own, token = self.box, self._own, secrets.token_hex(16)
        box.run("sh", "-ec", f"ip link add node type bridge; ip address add {NODE}/32 dev node; ip link set node up")
        box.run("openssl", "genrsa", "-out", key := own / "accounts.key", "2048")
        (own / "tokens").write_text(f"{token},admin,1,system:masters\n")
        self._admin = self._config("admin", token)
        box.start("etcd", program("etcd"), "--data-dir", "/run/etcd")
        box.start(
            "api", program("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={own}/certificates",
            f"--advertise-address={NODE}", f"--token-auth-file={own}/tokens", "--authorization-mode=RBAC",
            "--service-account-issuer=https://cluster.test", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}", "--service-cluster-ip-range=10.96.0.0/24",
        )  # fmt: skip
        eventually(lambda: self.kubectl("get", "--raw", "/readyz", check=False), 180)
        alone = (f"--kubeconfig={self._admin}", "--leader-elect=false", "--secure-port=0")
        box.start("scheduler", program("kube-scheduler"), *alone)
        box.start(
            "controllers", program("kube-controller-manager"), *alone, f"--service-account-private-key-file={key}",
            f"--root-ca-file={own}/certificates/apiserver.crt", "--flex-volume-plugin-dir=/run/flex",
        )  # fmt: skip

    def _start_node(self):
        box, own = self.box, self._own
        (own / "cni").mkdir()
        network = {"type": "ptp", "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}}
        (own / "cni/pods.conflist").write_text(
            json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [network]})
        )
        cri = 'plugins."io.containerd.grpc.v1.cri"'
        (own / "containerd.toml").write_text(
            f'version = 2\n[{cri}]\nsandbox_image = "localhost/pause"\nrestrict_oom_score_adj = true\n'
            f'[{cri}.cni]\nbin_dir = "/usr/lib/cni"\nconf_dir = "{own}/cni"\n'
            f'[plugins."io.containerd.internal.v1.opt"]\npath = "/run/opt"\n'
        )
        box.start("containerd", program("containerd"), "-c", own / "containerd.toml")
        eventually(box.path("/run/containerd/containerd.sock").exists, 60)
        box.run("ctr", "-n", "k8s.io", "images", "import", box.images / "images.tar")
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs",
            "failSwapOn": False, "oomScoreAdj": 0, "maxOpenFiles": 0, "resolvConf": "", "volumePluginDir": "/run/flex",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "address": "127.0.0.1",
        }  # fmt: skip
        (own / "kubelet.json").write_text(json.dumps(kubelet))
        settings = (f"--config={own}/kubelet.json", f"--kubeconfig={self._admin}")
        box.start("kubelet", program("kubelet"), *settings, f"--node-ip={NODE}", "--hostname-override=node")

    def _volume(self, number):
        (folder := self.box.path(inside := f"/var/lib/disk-{number}")).mkdir()
        folder.chmod(0o777)
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": inside}}
        spec["storageClassName"] = "folders"
        return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"disk-{number}"}, "spec": spec}

    def _enforce_policy(self):
        """Stands in for a network plugin: it turns the policy that the cluster holds into nftables rules."""
        (policy,) = json.loads(self.kubectl("-n", "talos-workloads", "get", "networkpolicy", "-o", "json"))["items"]
        assert (policy["spec"]["podSelector"], policy["spec"]["policyTypes"]) == ({}, ["Ingress", "Egress"])

        def allowed(rules, peers, side):
            for rule in rules:
                for peer in rule[peers]:
                    if block := peer.get("ipBlock"):
                        where = f"ip {side} {block['cidr']} ip {side} != {{ {', '.join(block['except'])} }}"
                    elif peer["podSelector"] == {"matchLabels": {"app": "talos-cloud"}}:
                        where = f"fib {side} type local"
                    else:
                        continue
                    for one in rule["ports"]:
                        ports = f"{one['port']}-{one['endPort']}" if "endPort" in one else one["port"]
                        yield f"{where} {one['protocol'].lower()} dport {ports} return"

        outward = "\n".join(allowed(policy["spec"]["egress"], "to", "daddr"))
        inward = "\n".join(allowed(policy["spec"]["ingress"], "from", "saddr"))
        checks = 'ct direction reply accept\niifname "veth*" jump outward\noifname "veth*" jump inward'
        hooks = [
            f"chain {name} {{ type filter hook {name} priority 0\n{checks}\n}}"
            for name in ("input", "forward", "output")
        ]
        chains = "\n".join([f"chain outward {{\n{outward}\ndrop\n}}\nchain inward {{\n{inward}\ndrop\n}}", *hooks])
        self.box.run(
            "nft",
            "-f",
            "-",
            given=f"table inet cluster\ndelete table inet cluster\ntable inet cluster {{\n{chains}\n}}",
        )

    def kubectl(self, *words, **how):
        return self.box.run(program("kubectl"), f"--kubeconfig={self._admin}", *words, **how)

    def _names(self, kind):
        return self.kubectl("-n", "talos-workloads", "get", kind, "-o", "jsonpath={.items[*].metadata.name}").split()

    def running(self):
        return self._names("pods")

    def kill(self, workload):
        found = self.kubectl("-n", "talos-workloads", "get", "pod", workload, "-o", "jsonpath={..containerID}")
        self.box.run("ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", found.split()[0].rpartition("/")[2])

    def disks(self, cloud):
        return self._names("persistentvolumeclaims")

    def trouble(self):
        return self.kubectl("get", "events", "-A", "--sort-by=.lastTimestamp")[-3000:]

    def open_the_network(self):
        self.box.run("nft", "flush table inet cluster")

    def reset(self):
        self.kubectl("-n", "talos-workloads", "delete", "pods,persistentvolumeclaims", "--all", "--grace-period=1")
        self._enforce_policy()


class Gitea:
    """At one address it is a forge that the server knows, and at another any git host."""

    host, elsewhere = f"{PUBLIC}:3000", f"{OTHER_PUBLIC}:3000"

    def __init__(self, box):
        self._box, own = box, "/run/gitea"
        self.authority = str(box.images / "ca.crt")
        box.run("sh", "-ec", f"mkdir {own}; cp {os.path.realpath(program('gitea'))} {own}/gitea")
        box.run(
            "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=gitea", "-CA", self.authority,
            "-CAkey", box.images / "ca.key", "-addext", f"subjectAltName=IP:{PUBLIC},IP:{OTHER_PUBLIC}",
            "-addext", "basicConstraints=CA:FALSE", "-keyout", f"{own}/key", "-out", f"{own}/certificate",
        )  # fmt: skip
        box.path(f"{own}/app.ini").write_text(
            f"RUN_USER = nobody\nWORK_PATH = {own}\n[server]\nPROTOCOL = https\nROOT_URL = https://{self.host}/\n"
            f"CERT_FILE = {own}/certificate\nKEY_FILE = {own}/key\nDISABLE_SSH = true\nOFFLINE_MODE = true\n"
            "[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
        )
        box.run("chown", "-R", "nobody", own)
        gitea = ["nsenter", "--net=/run/netns/world", "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        gitea += ["env", "-C", own, f"HOME={own}", "USER=nobody", f"{own}/gitea", "-c", f"{own}/app.ini"]
        box.run(*gitea, "migrate")
        account = ["--username=owner", "--email=owner@example.com", "--random-password", "--must-change-password=false"]
        box.run(*gitea, "admin", "user", "create", *account)
        self.token = box.run(*gitea, "admin", "user", "generate-access-token", "--username=owner", "--raw").split()[-1]
        box.start("gitea", *gitea, "web")
        eventually(lambda: box.run("curl", "-sk", f"https://{self.host}/api/healthz", check=False), 120)

    def api(self, path, value=None):
        how = {"verify": ssl.create_default_context(cafile=self.authority), "trust_env": False, "timeout": 60}
        url, headers = f"https://{self.host}/api/v1{path}", {"authorization": f"token {self.token}"}
        return httpx.request("POST" if value else "GET", url, json=value, headers=headers, **how).raise_for_status()

    def publish(self, user, name, private):
        self.api("/user/repos", {"name": name, "private": private})
        address = f"https://owner:{self.token}@{self.host}/owner/{name}.git"
        user.git("-c", f"http.sslCAInfo={self.authority}", "push", "-q", address, "main")
