"""Send a frame with pyzmq and msgpack alone: minimal_sender.py [FRAMES RESULTS]"""

import sys
import time

import msgpack
import zmq

addresses = sys.argv[1:] or ["tcp://127.0.0.1:5701", "tcp://127.0.0.1:5702"]
results, frames = zmq.Context.instance().socket(zmq.SUB), zmq.Context.instance().socket(zmq.PUSH)
results.subscribe(b"")
frames.immediate = True  # Pile up no old frames while the daemon is down.
connected = results.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED)
results.connect(addresses[1])
connected.recv_multipart()  # A result published before this would be lost.
frames.connect(addresses[0])
pixels = bytes(2 * 480 * 640)  # Your camera's image: row by row, little-endian.
header = {"v": 1, "position": "A1", "seq": 0, "time_s": time.time(), "run": str(time.time())}
frames.send_multipart([msgpack.packb(header | {"shape": [480, 640], "dtype": "uint16"}), pixels])
print(msgpack.unpackb(results.recv()))
