# SPDX-License-Identifier: MIT
"""s3:// and gs:// objects, from a server that these tests start on 127.0.0.1.

A cloud client that lacks an endpoint, a region or credentials goes looking for them. Each client
here is given all of them, and the fixture refuses to make one that is not.
"""

import datetime
import os
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from qdp_support import assert_states, formula, gather, loader, tensor_proto

from qrt.qdp import QdpEngine, QdpError
from support import ROOT

X = np.arange(1.0, 301).reshape(100, 3)
STATES = formula(X, 2, "amplitude")
REGION = "us-east-1"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    command = [sys.executable, ROOT / "tests/python/object_store.py"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield folder, f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def bucket(store, monkeypatch):
    """The empty folder that the server serves, with every client pointed at it."""
    folder, address = store
    for path in folder.iterdir():
        path.unlink()

    for name in list(os.environ):
        if re.match("AWS_|GOOGLE_|CLOUD_STORAGE_|.*_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)

    s3, gcs = pa.fs.S3FileSystem, pa.fs.GcsFileSystem

    def local_s3(**options):
        assert options == {"endpoint_override": f"http://{address}", "region": REGION}
        return s3(**options, access_key="dummy", secret_key="dummy")

    def local_gcs():
        return gcs(
            endpoint_override=address,
            scheme="http",
            access_token="dummy",
            credential_token_expiration=datetime.datetime.now() + datetime.timedelta(days=1),
            default_bucket_location=REGION,
            project_id="dummy",
            retry_time_limit=datetime.timedelta(seconds=10),
        )

    monkeypatch.setattr(pa.fs, "S3FileSystem", local_s3)
    monkeypatch.setattr(pa.fs, "GcsFileSystem", local_gcs)
    monkeypatch.setattr(pa.fs, "resolve_s3_region", lambda _: pytest.fail("asked for a region"))
    return folder


TABLE = pa.table({"x": list(X)})
WRITERS = {
    "x.npy": lambda path: np.save(path, X),
    "x.pb": lambda path: path.write_bytes(tensor_proto(X)),
    "x y.parquet": lambda path: pq.write_table(TABLE, path, row_group_size=30),
    "x.feather": lambda path: feather.write_feather(TABLE, path),
    "x.npz": lambda path: np.savez(path, X),
    "x.csv": lambda path: np.savetxt(path, X, delimiter=","),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_an_object_is_read(bucket, scheme, name):
    WRITERS[name](bucket / name)
    url = f"{scheme}://bucket/folder/{name}"
    assert_states(gather(loader(2, 7).source_file(url)), STATES)
    assert_states(QdpEngine().encode(url, 2), STATES)
    assert all("dummy" in line for line in (bucket / "requests").read_text().splitlines())


def test_a_torch_object_is_read(bucket, torch):
    torch.save(torch.from_numpy(X), bucket / "x.pt")
    assert_states(gather(loader(2, 7).source_file("s3://bucket/x.pt")), STATES)


def test_the_callers_file_system_is_used(bucket):
    np.save(bucket / "x.npy", X)
    source = loader(2).source_file("bucket/x.npy", filesystem=pa.fs.GcsFileSystem())
    assert_states(gather(source), STATES)


@pytest.mark.parametrize("name", ["x.npy", "x y.parquet"])
@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_missing_or_truncated_object_is_named(bucket, scheme, name):
    url, path = f"{scheme}://bucket/{name}", bucket / name
    with pytest.raises(FileNotFoundError, match=url):
        list(loader(2).source_file(url))
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(QdpError, match=url):
        list(loader(2).source_file(url))


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://bucket/x.npy?token=secret", "query"),
        ("gs://bucket/x.npy#secret", "fragment"),
        ("s3://key:secret@bucket/x.npy", "credentials"),
        ("s3://bucket.npy", "one object"),
        ("gs://bucket/folder", "extension"),
        ("other://bucket/x.npy", "only s3:// and gs://"),
    ],
)
def test_a_wrong_url_is_refused_as_it_is_set(bucket, url, message):
    with pytest.raises(QdpError, match=message) as caught:
        loader(2).source_file(url)
    assert "secret" not in str(caught.value) and not (bucket / "requests").exists()
