"""moto's S3 server on loopback."""

import os
from contextlib import contextmanager
from unittest import mock

import s3fs
from loky import get_reusable_executor
from moto.server import ThreadedMotoServer


@contextmanager
def s3_server(bucket="bucket"):
    """Yields a file system with an empty bucket. `s3://` URLs lead there, in children too."""
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "FSSPEC_"))}
    environment |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    _forget_connections()
    try:
        with mock.patch.dict(os.environ, environment, clear=True):
            store = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
            store.mkdir(bucket)
            yield store
            # moto keeps its buckets for as long as the process lives.
            store.rm(bucket, recursive=True)
    finally:
        _forget_connections()
        server.stop()


def _forget_connections():
    """Idle workers keep the environment that they started with, and would look for real keys."""
    get_reusable_executor(1).shutdown(kill_workers=True)
    s3fs.S3FileSystem.clear_instance_cache()
