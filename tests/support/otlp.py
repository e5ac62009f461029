"""A stand-in for a receiver of OTLP profiles, which holds requests to the protocol's rules."""

import gzip
from typing import Any

from pyroscope import Handler, Profile, Pyroscope, decode, last, numbers

OTLP_PATH = "/v1development/profiles"
MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS = range(1, 8)


def plain(value: bytes) -> str:
    fields = decode(value)
    return str(last(fields[1]).decode() if fields[1] else last(fields[3]))


def parse_request(body: bytes) -> list[Profile]:
    """A frame reads NAME/TYPE. A profile's `types` are its sample type and its period."""
    request = decode(body)
    (dictionary,) = map(decode, request[2])
    assert all(dictionary[table][0] == b"" for table in range(1, 8)), "entry 0 of each table is empty"
    strings = [text.decode() for text in dictionary[STRINGS]]

    def attributes(indices: list[Any]) -> dict[str, str]:
        entries = [decode(dictionary[ATTRIBUTES][index]) for index in numbers(indices)]
        return {strings[last(entry[1])]: plain(last(entry[2])) for entry in entries}

    def frames(index: int) -> list[str]:
        location = decode(dictionary[LOCATIONS][index])
        functions = [decode(dictionary[FUNCTIONS][last(decode(line)[1])]) for line in location[3]]
        return [f"{strings[last(item[1])]}/{attributes(location[4])['profile.frame.type']}" for item in functions]

    profiles = []
    for resource in map(decode, request[1]):
        labels = {last(pair[1]).decode(): plain(last(pair[2])) for pair in map(decode, decode(last(resource[1]))[1])}
        assert labels["service.name"] and labels["host.name"]
        for profile in (decode(item) for scope in resource[2] for item in decode(scope)[2]):
            types = [f"{strings[last(item[1])]}/{strings[last(item[2])]}"
                     for item in map(decode, profile[1] + profile[5])]
            samples = []
            for sample in map(decode, profile[2]):
                (value,), when = numbers(sample[4]), last(sample[5])
                assert len(when) == 8 and 0 <= int.from_bytes(when, "little") - last(profile[3]) < last(profile[4])
                stack = numbers(decode(dictionary[STACKS][last(sample[1])])[1])
                samples.append((tuple(name for index in stack for name in frames(index))[::-1], attributes(sample[2]),
                                value))
            profiles.append(Profile(labels, types, last(profile[3]), len(body), samples))
    return profiles


class Collector(Pyroscope):
    path = OTLP_PATH

    def parse(self, request: Handler, body: bytes) -> list[Profile]:
        assert request.headers["Content-Type"] == "application/x-protobuf", "unknown content type"
        return parse_request(gzip.decompress(body) if request.headers["Content-Encoding"] == "gzip" else body)

    def charge(self, size: int) -> bool:
        return True
