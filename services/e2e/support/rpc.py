"""A gRPC client that knows nothing of deedlog but what the node's reflection tells it."""

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase


class Rpc:
    def __init__(self, url, key):
        options = [("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(url.removeprefix("http://"), options)
        self.key = key
        self.reflection = ProtoReflectionDescriptorDatabase(
            grpc.intercept_channel(self.channel, WithKey(key))
        )
        self.pool = DescriptorPool(self.reflection)

    def method(self, name):
        """A method such as `Ledger/Read`, as a function of its request's fields, `key` and `metadata`.

        A request that has a field named `key` is given as a dict."""
        name = name if "." in name else f"deedlog.v1.{name}"
        service, short_name = name.split("/")
        described = self.pool.FindServiceByName(service).methods_by_name[short_name]
        request = GetMessageClass(described.input_type)
        response = GetMessageClass(described.output_type)
        shape = self.channel.unary_stream if described.server_streaming else self.channel.unary_unary
        send = shape(f"/{name}", request.SerializeToString, response.FromString)
        return lambda message=(), /, key=self.key, metadata=(), **fields: send(
            request(**dict(message), **fields), metadata=[("x-api-key", key), *metadata] if key else metadata
        )

    def stream(self, name, requests):
        """The answers to a stream of requests, each a dict."""
        service, short_name = name.split("/")
        described = self.pool.FindServiceByName(f"deedlog.v1.{service}").methods_by_name[short_name]
        request = GetMessageClass(described.input_type)
        response = GetMessageClass(described.output_type)
        send = self.channel.stream_stream(
            f"/deedlog.v1.{name}", request.SerializeToString, response.FromString
        )
        return send((request(**fields) for fields in requests), metadata=[("x-api-key", self.key)])

    def __call__(self, name, /, **fields):
        return self.method(name)(**fields)

    def code(self, name, /, **fields):
        """The name of a request's status. For a stream, as of its first message."""
        try:
            answer = self(name, **fields)
            if isinstance(answer, grpc.Call):
                next(answer)
                answer.cancel()
        except grpc.RpcError as error:
            return error.code().name
        return "OK"


class WithKey(grpc.StreamStreamClientInterceptor):
    def __init__(self, key):
        self.key = key

    def intercept_stream_stream(self, proceed, details, requests):
        return proceed(details._replace(metadata=[("x-api-key", self.key)]), requests)
