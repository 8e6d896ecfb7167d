"""A Quix Streams application that only decodes a topic. It prints the events that it reads in a CPU-second.

It runs in an environment of its own, since it needs an older confluent-kafka than the project pins.
"""

import os
import sys
import time

from quixstreams import Application
from quixstreams.models import SchemaRegistryClientConfig
from quixstreams.models.serializers.avro import AvroDeserializer
from quixstreams.models.serializers.protobuf import ProtobufDeserializer


def main(servers: str, topic: str, events: str, format: str, registry: str, folder: str) -> None:
    """Read so many events of a topic."""
    config = SchemaRegistryClientConfig(url=registry)
    deserializer = "json"
    if format == "avro":
        deserializer = AvroDeserializer(schema_registry_client_config=config)
    elif format == "protobuf":
        from grpc_tools import protoc

        protoc.main(["protoc", f"--proto_path={folder}", f"--python_out={folder}", "order.proto"])
        sys.path.append(folder)
        deserializer = ProtobufDeserializer(__import__("order_pb2").Order, schema_registry_client_config=config)
    application = Application(
        servers,
        consumer_group=f"quix-{os.getpid()}",
        auto_offset_reset="earliest",
        auto_create_topics=False,
        consumer_extra_config={"enable.metrics.push": False, "fetch.queue.backoff.ms": 10},
        state_dir=f"{folder}/quix-state",
        loglevel="ERROR",
    )
    frame = application.dataframe(application.topic(topic, value_deserializer=deserializer))
    seen = 0

    def count(_: object) -> None:
        nonlocal seen
        seen += 1
        if seen == int(events):
            application.stop()

    frame.update(count)
    started = time.process_time()
    application.run()
    print(seen / (time.process_time() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
