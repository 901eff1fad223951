"""An MCP server for tests. It speaks one protocol era only, and uses no SDK, so that it can misbehave."""

import argparse
import importlib

import transports
from protocol import Server

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--era", required=True, help="the one protocol version that it speaks")
parser.add_argument(
    "--tools", choices=["everyday", "conformance", "listed", "rooted", "sized"], default="everyday"
)
parser.add_argument("--log", help="a file that gets each call and cancellation, as a line of JSON")
parser.add_argument("--http", action="store_true", help="listen on a free loopback port, and print it")
args = parser.parse_args()

server = Server(args.era, args.log)
importlib.import_module(args.tools).install(server)
(transports.serve_http if args.http else transports.serve_stdio)(server)
