"""Compiling a Protobuf schema, with those that it imports, and finding a message in it.

A registry gives a schema as text or as a descriptor in base64. A file is text, or a descriptor set.
"""

import re
import subprocess
import sys
from base64 import b64decode
from contextlib import suppress
from importlib.resources import files
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from streamfim.plugins import InputError, Schema

_COMPILE_TIMEOUT_S = 60
_NO_COMPLAINT = re.compile(r"warning:|^W\d{4} ", re.IGNORECASE)


def find_message(schema: Schema, name: str | None) -> Any:
    """Return the descriptor of the message that the framing names, or else `name`, or else the schema's only one.

    Raises InputError if there is no such message, or the schema is malformed.
    """
    compiled = _compile(schema)
    pool = DescriptorPool()
    try:
        for file in compiled:
            pool.Add(file)
    except TypeError as error:
        raise InputError(f"it is no whole Protobuf schema: {error}") from None

    main = compiled[-1]
    prefix = f"{main.package}." if main.package else ""
    if schema.message_indexes:
        return pool.FindMessageTypeByName(prefix + _name_at(main, schema.message_indexes, name))
    names = [message.name for message in main.message_type]
    name = name or _outermost(main, prefix)
    for full_name in (prefix + name, name):
        with suppress(KeyError):
            return pool.FindMessageTypeByName(full_name)
    raise InputError(f"it has no message {name}; there are {', '.join(names)}")


def _name_at(file: FileDescriptorProto, indexes: tuple[int, ...], preferred: str | None) -> str:
    """Confluent's Python serializer counts the messages that the compiler makes for maps, and its Java one does not."""
    names = {name for counts_maps in (False, True) if (name := _follow(file, indexes, counts_maps))}
    if not names:
        raise InputError("it has no message at the indexes that the record gives")
    if len(names) > 1 and preferred not in names:
        raise InputError(
            f"the record's indexes fit two messages; give --decoder-option message={' or '.join(sorted(names))}"
        )
    return preferred if preferred in names else names.pop()


def _follow(file: FileDescriptorProto, indexes: tuple[int, ...], counts_maps: bool) -> str | None:
    names = []
    messages = list(file.message_type)
    for index in indexes:
        if index >= len(messages) or messages[index].options.map_entry:
            return None
        names.append(messages[index].name)
        messages = [nested for nested in messages[index].nested_type if counts_maps or not nested.options.map_entry]
    return ".".join(names)


def _outermost(file: FileDescriptorProto, prefix: str) -> str:
    """Return the one message that is no field of another. Any bytes may pass for the wrong one, so none is guessed."""
    held = {
        field.type_name
        for message in file.message_type
        for field in message.field
        if field.type_name != f".{prefix}{message.name}"
    }
    names: list[str] = [message.name for message in file.message_type if f".{prefix}{message.name}" not in held]
    if len(names) != 1:
        raise InputError(
            f"say which message the records are, as in --decoder-option message={''.join(names[:1]) or 'NAME'}"
        )
    return names[0]


def _compile(schema: Schema) -> list[FileDescriptorProto]:
    """Return the descriptors of the schema and of all its imports, each after those that it needs."""
    if schema.folder and not schema.name.lower().endswith(".proto"):
        try:
            described = list(FileDescriptorSet.FromString(schema.content).file)
        except DecodeError:
            described = []
        if not described:
            raise InputError("it is neither a .proto file nor a descriptor set")
        return described

    with TemporaryDirectory(prefix="streamfim-") as name:
        sources = Path(name, "sources")
        sources.mkdir()
        given = FileDescriptorSet()
        for part in (*schema.references, schema):
            if descriptor := _as_descriptor(part):
                given.file.append(descriptor)
            elif not schema.folder:
                _write_source(sources, part)
        Path(name, "given").write_bytes(given.SerializeToString())
        folders = [schema.folder.resolve() if schema.folder else sources, *_folders_of_known_imports()]
        arguments = [f"--proto_path={folder}" for folder in folders] + ["--descriptor_set_in=given"]
        _run_protoc([*arguments, "--include_imports", "--descriptor_set_out=compiled", schema.name], name)
        return list(FileDescriptorSet.FromString(Path(name, "compiled").read_bytes()).file)


def _as_descriptor(schema: Schema) -> FileDescriptorProto | None:
    try:
        descriptor = FileDescriptorProto.FromString(b64decode(schema.content, validate=True))
    except (ValueError, DecodeError):
        return None
    descriptor.name = schema.name
    return descriptor


def _write_source(folder: Path, schema: Schema) -> None:
    """The registry chooses the name, so it must not lead out of the folder."""
    path = PurePosixPath(schema.name)
    if path.is_absolute() or ".." in path.parts or set(schema.name) & set("\\:\0"):
        raise InputError("it imports a file whose name is no relative path")
    try:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(schema.content)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise InputError("it imports a file and a folder of one name") from None


def _folders_of_known_imports() -> list[Path]:
    """A registry lists no reference for google/protobuf, google/type and confluent."""
    from google.type import date_pb2

    return [Path(str(files("grpc_tools") / "_proto")), Path(__file__).parent, Path(date_pb2.__file__).parents[2]]


def _run_protoc(arguments: list[str], folder: str) -> None:
    """It runs in a process of its own, since it writes its complaints straight to standard error."""
    command = [sys.executable, "-c", "import sys, grpc_tools.protoc as p; sys.exit(p.main(sys.argv))", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_COMPILE_TIMEOUT_S)
    if done.returncode:
        complaints = [line for line in done.stderr.splitlines() if not _NO_COMPLAINT.search(line)]
        raise InputError(f"it is no Protobuf schema: {''.join(complaints[:1]).replace(folder, '')}")
