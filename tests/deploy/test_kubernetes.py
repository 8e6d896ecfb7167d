"""The three roles, run from their manifests: arguments, variables, settings file and probes."""

from contextlib import ExitStack

import pytest
import yaml

from tests.deploy.shipped import DEPLOY, IMAGE, TOKEN, Network, get, load

pytestmark = pytest.mark.slow

FOLDER = DEPLOY / "kubernetes"
KUSTOMIZATION = load("kubernetes/kustomization.yaml")
OBJECTS = [one for name in KUSTOMIZATION["resources"] for one in yaml.safe_load_all((FOLDER / name).read_text())]
DEPLOYMENTS = {
    one["metadata"]["name"].removeprefix("streamfim-"): one["spec"] for one in OBJECTS if one["kind"] == "Deployment"
}
SERVICES = {one["metadata"]["name"]: one["spec"] for one in OBJECTS if one["kind"] == "Service"}
SECRET = {"store": "redis://redis:6379", "token": TOKEN}  # as docs/deployment.md makes it


def container_of(role):
    (container,) = DEPLOYMENTS[role]["template"]["spec"]["containers"]
    return container


def pod(role, host):
    container = container_of(role)
    variables = {}
    for variable in container["env"]:
        match variable["valueFrom"]:
            case {"secretKeyRef": {"name": "streamfim", "key": key} as reference}:
                if key in SECRET or not reference.get("optional"):
                    variables[variable["name"]] = SECRET[key]
            case {"resourceFieldRef": {"resource": "requests.cpu"}}:
                variables[variable["name"]] = container["resources"]["requests"]["cpu"]
            case other:
                pytest.fail(f"nothing provides {other}")
    secrets = {one["name"]: [FOLDER / name for name in one["files"]] for one in KUSTOMIZATION["secretGenerator"]}
    volumes = {one["name"]: one for one in DEPLOYMENTS[role]["template"]["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        if source := volumes[mount["name"]].get("secret"):
            host.mount(mount["mountPath"], secrets[source["secretName"]])
    (port,) = container["ports"]
    return host.container(container["args"], variables, port["containerPort"])


def probe(role, running, kind):
    request = container_of(role)[f"{kind}Probe"]["httpGet"]
    assert request["port"] == container_of(role)["ports"][0]["name"]
    return get(running.url + request["path"]).status_code


def test_the_roles_work_together_and_outlive_the_store(tmp_path, broker, redis_server):
    network = Network({("kafka", 9092): broker.port, ("redis", 6379): redis_server.port}, broker.create_topic(2))
    broker.send(network.topic, [{"items": ["gin", "tonic"]}, {"items": ["tea"]}] * 50)
    with ExitStack() as started:
        pods = {role: started.enter_context(pod(role, network.host(role, tmp_path / role))) for role in DEPLOYMENTS}
        assert pods.keys() == {"ingest", "mine", "serve"}

        def wait_for_readiness(status):
            for role, running in pods.items():
                running.until(lambda role=role, running=running: probe(role, running, "readiness") == status)
                assert probe(role, running, "startup") == probe(role, running, "liveness") == 200

        wait_for_readiness(200)
        address = f"{pods['serve'].url}/api/v1/status"
        pods["mine"].until(lambda: (get(address, TOKEN).json()["snapshot"] or {})["baskets"] == 100)
        assert get(address).status_code == 401
        assert sorted(one["roles"] for one in get(address, TOKEN).json()["workers"]) == [["ingest"], ["mine"]]
        redis_server.stop()
        wait_for_readiness(503)
        redis_server.start()
        wait_for_readiness(200)
        for running in pods.values():
            assert running.stops_cleanly(), running.log


@pytest.mark.parametrize("role", ["ingest", "mine"])
def test_writers_are_replaced_all_at_once_and_have_a_place_for_kernels(role):
    assert DEPLOYMENTS[role]["strategy"] == {"type": "Recreate"}
    writable = [mount["mountPath"] for mount in container_of(role)["volumeMounts"] if not mount.get("readOnly")]
    assert IMAGE.variables["NUMBA_CACHE_DIR"] in writable


def test_requests_go_to_the_servers_and_scrapes_to_every_worker():
    def selected(service):
        labels = {role: spec["template"]["metadata"]["labels"] for role, spec in DEPLOYMENTS.items()}
        return {role for role in labels if SERVICES[service]["selector"].items() <= labels[role].items()}

    (discovery,) = load("prometheus/kubernetes.yml")["scrape_configs"][0]["dns_sd_configs"]
    scraped, namespace, *_ = discovery["names"][0].split(".")
    assert selected("streamfim") == {"serve"}
    assert selected(scraped) == DEPLOYMENTS.keys()
    assert SERVICES[scraped]["publishNotReadyAddresses"]
    assert namespace == KUSTOMIZATION["namespace"]
    assert {container_of(role)["ports"][0]["containerPort"] for role in DEPLOYMENTS} == {discovery["port"]}
