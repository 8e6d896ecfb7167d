"""Installs the real servers that the tests need, where it can, and otherwise names what is missing."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

KAFKA_VERSION = "4.1.1"
KAFKA_JARS = Path(platformdirs.user_cache_dir("streamfim-tests"), f"kafka-{KAFKA_VERSION}")
REGISTRY_VERSION = "2.3.1.Final"
REGISTRY = KAFKA_JARS.with_name(f"apicurio-{REGISTRY_VERSION}")
# Each program, and the Debian package that has it.
PROGRAMS = {
    "redis-server": "redis-server",
    "java": "default-jre-headless",
    "mvn": "maven",
    "prometheus": "prometheus",
    "chromium": "chromium",
    "node": "nodejs",
    "openssl": "openssl",
    "git": "git",
}
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>broker</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
<version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId>
<version>2.24.3</version></dependency>
</dependencies></project>"""


def missing_packages():
    return [package for program, package in PROGRAMS.items() if not shutil.which(program)]


def install_packages():
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if missing_packages() and shutil.which("apt-get") and (not sudo or shutil.which("sudo")):
        print("Installing", *missing_packages(), flush=True)
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], stdout=subprocess.DEVNULL)
        packages = [*missing_packages(), "fonts-liberation"]  # the dashboard's layout tests depend on the font
        subprocess.run([*apt, "install", "--no-install-recommends", *packages], stdout=subprocess.DEVNULL)


def fetch_kafka():
    if not KAFKA_JARS.is_dir() and shutil.which("mvn"):
        print("Fetching Apache Kafka", KAFKA_VERSION, flush=True)
        KAFKA_JARS.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KAFKA_JARS.parent) as folder:
            Path(folder, "pom.xml").write_text(POM)
            fetch = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
            if subprocess.run(["mvn", "--quiet", "--batch-mode", *fetch], cwd=folder).returncode == 0:
                Path(folder, "libs").rename(KAFKA_JARS)


def fetch_registry():
    if not REGISTRY.is_dir() and shutil.which("mvn"):
        print("Fetching Apicurio Registry", REGISTRY_VERSION, flush=True)
        with tempfile.TemporaryDirectory(dir=REGISTRY.parent) as folder:
            artifact = f"io.apicurio:apicurio-registry-app:{REGISTRY_VERSION}:tar.gz:all"
            fetch = ["dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=."]
            if subprocess.run(["mvn", "--quiet", "--batch-mode", *fetch], cwd=folder).returncode == 0:
                shutil.unpack_archive(next(Path(folder).glob("*.tar.gz")), Path(folder, "app"), filter="data")
                Path(folder, "app").rename(REGISTRY)


def main():
    install_packages()
    fetch_kafka()
    fetch_registry()
    downloads = {"Kafka's jars from Maven Central": KAFKA_JARS, "Apicurio Registry from Maven Central": REGISTRY}
    if missing := missing_packages() + [name for name, folder in downloads.items() if not folder.is_dir()]:
        print(f"Missing: {', '.join(missing)}. The tests that need them will not run.", file=sys.stderr)
        sys.exit(1 if os.environ.get("CI") else 0)


if __name__ == "__main__":
    main()
