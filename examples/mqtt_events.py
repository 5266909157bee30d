"""Publishes events over MQTT, as JSON on hoiedge/start and hoiedge/end.

    python examples/mqtt_events.py rtsp://user:password@camera/stream --broker localhost

Needs paho-mqtt. MQTT_USER and MQTT_PASSWORD are used if they are set.
"""

import argparse
import json
import os
import signal
import sys
from contextlib import suppress
from queue import Empty, SimpleQueue

from paho.mqtt.client import MQTT_ERR_QUEUE_SIZE, Client
from paho.mqtt.enums import CallbackAPIVersion

import hoiedge


class Publisher:
    """The client's own thread reconnects, and then sends what was queued in the meantime."""

    def __init__(self, host, port):
        self._unconfirmed = set()
        self._confirmed = SimpleQueue()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(os.environ.get("MQTT_USER"), os.environ.get("MQTT_PASSWORD"))
        client.max_queued_messages_set(10_000)  # a broker that stays away must not use up memory
        client.on_publish = lambda client, data, number, *_: self._confirmed.put(number)
        client.on_connect = self._report
        client.connect(host, port)
        client.loop_start()

    def _report(self, client, data, flags, answer, properties):
        if answer.is_failure:
            print(f"the broker refuses: {answer}", file=sys.stderr)

    def publish(self, topic, event):
        while not self._confirmed.empty():
            self._unconfirmed.discard(self._confirmed.get())
        message = self._client.publish(topic, json.dumps(event.to_dict()), qos=1)
        if message.rc == MQTT_ERR_QUEUE_SIZE:
            print(f"the queue is full; lost {event}", file=sys.stderr)
        else:
            self._unconfirmed.add(message.mid)

    def close(self):
        """Returns how many messages the broker never confirmed."""
        with suppress(Empty):
            while self._unconfirmed:
                self._unconfirmed.discard(self._confirmed.get(timeout=5))
        self._client.disconnect()
        return len(self._unconfirmed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--broker", default="localhost")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--tracks", help="your own boxes, in place of the detector's")
    options = parser.parse_args()
    try:
        publisher = Publisher(options.broker, options.port)
    except OSError as error:
        sys.exit(f"cannot reach the broker at {options.broker}:{options.port}: {error}")

    turns = hoiedge.Pipeline().turns(
        options.sources,
        options.tracks,
        on_start=lambda event: publisher.publish("hoiedge/start", event),
        on_end=lambda event: publisher.publish("hoiedge/end", event),
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: turns.stop())
    for _ in turns:
        pass
    lost = publisher.close()
    sys.exit(f"{lost} messages were not delivered" if lost else "; ".join(turns.failures) or None)


if __name__ == "__main__":
    try:
        main()
    except hoiedge.HoiEdgeError as error:
        sys.exit(f"error: {error}")
