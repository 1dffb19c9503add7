import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.images import Source, checksums

A, B, MD5, SHA512 = "a1" * 32, "b2" * 32, "c3" * 16, "d4" * 64
URL = "http://images.test/os.qcow2"
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("text", [A, A.upper(), f" {A}\n", f"sha256:{A}", f"SHA-256: {A}", f"sha256={A}"])
def test_digests_as_typed(text):
    assert checksums.parse(text, " SHA256") == ("sha256", A)


@pytest.mark.parametrize(
    "sums",
    [
        A,
        f"{A}  -\n",
        f"{B}  other.qcow2\r\n{A.upper()} *os.qcow2\r\n",
        f"{A}  ./os.qcow2",
        f"{A}\t/srv/build/os.qcow2 ",
        f"{A}  C:\\build\\os.qcow2",
        f"# {B}  os.qcow2\n\nSHA256 (os.qcow2) = {A}",
        f"SHA2-256(os.qcow2)= {A}",
        f"MD5 (os.qcow2) = {MD5}\nSHA256 (os.qcow2) = {A}\nBLAKE2b (os.qcow2) = {SHA512}",
        f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{A}  os.qcow2\n-----BEGIN PGP SIGNATURE-----",
        f"{B}  arm/os.qcow2\n{A}  x86/os.qcow2",
        f"{B}  old-os.qcow2\n{B}  os.qcow2.xz\n{A}  os.qcow2\n{A}  ./os.qcow2",
    ],
)
def test_sums_file_forms(sums):
    assert checksums.find(sums, "/pub/x86/os.qcow2") == ("sha256", A)


@pytest.mark.parametrize(
    ("sums", "algorithm", "cause"),
    [
        (f"{A}  a/os.qcow2\n{B}  b/os.qcow2", None, "several"),
        (f"{A}\n{B}", None, "several"),
        (f"{A}  other.qcow2", None, "no md5, sha256 or sha512 checksum for 'os.qcow2'"),
        ("<html>Sign in</html>", None, "no md5"),
        (f"{A}  os.qcow2", "md5", "Algorithm mismatch"),
    ],
)
def test_sums_file_faults(sums, algorithm, cause):
    with pytest.raises(errors.Invalid, match=cause):
        checksums.find(sums, "/os.qcow2", algorithm)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (Source(URL), "needs a checksum"),
        (Source(URL, " "), "needs a checksum"),
        (Source(URL, A[:40]), "32, 64 or 128"),
        (Source(URL, A, "md5"), "Algorithm mismatch"),
        (Source(URL, f"sha512:{A}"), "Algorithm mismatch"),
        (Source(URL, A, "crc32"), "not supported"),
        (Source(URL, "ftp://images.test/SUMS"), "is not an http"),
        (Source(URL, 5), "strings"),
        (Source(URL + "\nboot", A), "printable"),
        (Source(URL + "x" * 9000, A), "at most"),
        (Source("http://images.test:port/os", A), "is not an http"),
        (Source("ubuntu", A), "is not an http"),
        (Source("file://host/os"), "absolute"),
        (Source("file:///os%00"), "absolute"),
    ],
)
def test_invalid_sources(source, cause):
    with pytest.raises(errors.Invalid, match=cause):
        source.validate(require_checksum=True)


@seeded
@given(
    st.dictionaries(
        st.text("ab1 ().+-=*", max_size=8).map("a{}z".format),
        st.sampled_from([16, 32, 64]).flatmap(lambda size: st.binary(min_size=size, max_size=size)),
        min_size=1,
    ),
    st.sampled_from(["{0}  {1}", "{0} *./{1}", "{0}  /build/{1}", "{2} ({1}) = {0}"]),
)
def test_every_listed_file_is_found(files, form):
    lines = [form.format(raw.hex(), name, checksums.ALGORITHMS[len(raw) * 2]) for name, raw in files.items()]
    for name, raw in files.items():
        assert checksums.find("\n".join(lines), f"/pub/{name}").digest == raw.hex()


@seeded
@given(st.sampled_from(["", "http://", "http://[", "file://", "file:///", "glance://"]), st.text(), st.text())
def test_any_text_is_accepted_or_invalid(prefix, href, checksum):
    for source in (Source(prefix + href, A, trusted=True), Source(URL, prefix + checksum, trusted=True)):
        with contextlib.suppress(errors.Invalid):
            source.validate(require_checksum=True)
            assert source.glance_id or source.href.strip().lower().startswith(("http", "file:"))
