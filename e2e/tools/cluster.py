"""Runs etcd and a Kubernetes API server on loopback, until its standard input closes.

It prints one line of JSON: `programs`, the directory with kubectl and helm, and `kubeconfig`, an administrator's.
There is no kubelet, scheduler or controller manager, so no Pod runs and nothing is collected as garbage.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

PROGRAMS = Path(os.environ.get("DRIFTLESS_KUBERNETES_BIN", Path(__file__).resolve().parents[2] / "target/k8s/bin"))
PATIENCE = 180


def free_ports(count: int) -> list[int]:
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def serve(stack: ExitStack, directory: Path, program: str, flags: dict[str, str]) -> subprocess.Popen[bytes]:
    log = stack.enter_context((directory / f"{program}.log").open("wb"))
    command = [str(PROGRAMS / program), *(f"--{name}={value}" for name, value in flags.items())]
    process = stack.enter_context(
        subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    )
    stack.callback(process.kill)
    return process


def start(stack: ExitStack, directory: Path) -> Path:
    client, peer, port = free_ports(3)
    clients, peers, token = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", secrets.token_hex()
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", directory / "accounts.key", "2048"], check=True, capture_output=True)
    etcd = {
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    api = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": str(port),
        "endpoint-reconciler-type": "none",
        "cert-dir": "certs",
        "service-cluster-ip-range": "10.0.0.0/24",
        "authorization-mode": "RBAC",
        "token-auth-file": "tokens.csv",
        "service-account-issuer": f"https://127.0.0.1:{port}",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
    }
    servers = [serve(stack, directory, "etcd", etcd), serve(stack, directory, "kube-apiserver", api)]

    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(directory / "certs/apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "rig", "cluster": cluster}],
        "users": [{"name": "rig", "user": {"token": token}}],
        "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig", "namespace": "default"}}],
        "current-context": "rig",
    }
    kubeconfig = directory / "admin.json"
    kubeconfig.write_text(json.dumps(config))

    deadline = time.monotonic() + PATIENCE
    for path in ("/readyz", "/api/v1/namespaces/default"):
        ask = [str(PROGRAMS / "kubectl"), f"--kubeconfig={kubeconfig}", "get", "--raw", path]
        while subprocess.run(ask, check=False, capture_output=True).returncode:
            if time.monotonic() > deadline or any(server.poll() is not None for server in servers):
                sys.exit("\n".join(log.read_text()[-2000:] for log in directory.glob("*.log")))
            time.sleep(0.5)
    return kubeconfig


def main() -> None:
    if not (PROGRAMS / "kube-apiserver").exists():
        sys.exit(f"{PROGRAMS} has no kube-apiserver: run scripts/setup, or set DRIFTLESS_KUBERNETES_BIN")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        kubeconfig = start(stack, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="driftless-cluster-"))))
        print(json.dumps({"programs": str(PROGRAMS), "kubeconfig": str(kubeconfig)}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
