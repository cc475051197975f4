"""A thousand Environments of one function each, from the controller's start until all are Ready."""

import io
import json
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from report import Row, seconds
from rig import REGION, ROOT, Rig, until

COLUMNS = ("Environments", "All `Ready`", "Peak memory", "AWS calls for each", "AWS calls a second at rest", "`pause`")

REST = 30


def resource(index: int) -> dict[str, object]:
    function = {
        "code": "s3://builds/api.zip",
        "runtime": "python3.12",
        "handler": "app.handler",
        "role": "arn:aws:iam::000000000000:role/app",
    }
    return {
        "apiVersion": "driftless.dev/v1alpha1",
        "kind": "Environment",
        "metadata": {"name": f"e{index}"},
        "spec": {"project": "fleet", "region": REGION, "functions": {"api": function}},
    }


def peak_mb(pid: int) -> float:
    kibibytes = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def run(rig: Rig) -> Iterator[Row]:
    aws, count = rig.aws("--no-quotas"), rig.size(1000)
    cluster = rig.spawn([sys.executable, ROOT / "e2e/tools/cluster.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert cluster.stdout
    paths = json.loads(cluster.stdout.readline())

    def admin(line: str, given: str = "") -> str:
        env = {"PATH": paths["programs"], "KUBECONFIG": paths["kubeconfig"], "HOME": str(rig.directory)}
        return subprocess.check_output(line.split(), input=given, env=env, cwd=ROOT, text=True)

    admin("helm install driftless charts/driftless")
    admin("kubectl wait --for=condition=Established crd --all")
    config = json.loads(Path(paths["kubeconfig"]).read_text())
    config["users"][0]["user"]["token"] = admin("kubectl create token driftless").strip()
    kubeconfig = rig.directory / "kubeconfig.json"
    kubeconfig.write_text(json.dumps(config))

    build = io.BytesIO()
    with zipfile.ZipFile(build, "w") as archive:
        archive.writestr("app.py", "def handler(event, context):\n    return 1\n")
    aws.client("s3").create_bucket(Bucket="builds", CreateBucketConfiguration={"LocationConstraint": REGION})
    aws.client("s3").put_object(Bucket="builds", Key="api.zip", Body=build.getvalue())
    admin("kubectl create --validate=false -f -", "\n".join(json.dumps(resource(index)) for index in range(count)))

    began = time.time()
    env = {"KUBECONFIG": str(kubeconfig), "DRIFTLESS_QUOTA_SCALE": "1000"}
    controller = rig.controller(aws, rig.directory, "--kubernetes", env=env)
    until("all to be Ready", lambda: admin("kubectl get environments").count(" Ready ") == count, every=3)
    ready, calls = time.time() - began, len(aws.calls())

    aws.forget_calls()
    time.sleep(REST)
    idle = len(aws.calls()) / REST

    rig.driftless(aws, rig.directory, "pause", "e1", "--project", "fleet", "--region", REGION)
    given = time.time()
    until("the pause to show", lambda: "Paused" in admin("kubectl get environment e1"))
    obeyed, memory = time.time() - given, peak_mb(controller.process.pid)
    yield f"{count:,}", seconds(ready), f"{memory:.0f} MB", f"{calls / count:.0f}", f"{idle:.0f}", seconds(obeyed)
