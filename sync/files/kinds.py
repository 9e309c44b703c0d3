"""What a name says about a file or folder, so that most are passed over without being opened."""

import re

WEIGHTS = "model weights"
DATA = ARRAYS, IMAGES, MEDIA = "arrays or data", "images", "audio or video"

_SUFFIXES = {
    WEIGHTS: "bin ckpt distcp engine ggml gguf h5 joblib keras mar meta msgpack nemo onnx pb"
    " pdopt pdparams pickle pkl pt pth safetensors tflite",
    ARRAYS: "arrow dcm feather hdf5 idx index lmdb mat mdb nc nii npy npz pcd ply"
    " tfrecord tfrecords",
    IMAGES: "avif bmp eps exr gif heic ico jpeg jpg pgm png ppm svg tif tiff webp",
    MEDIA: "aac avi flac m4a mid mkv mov mp3 mp4 ogg opus wav webm",
    "source code": "bash bat c cc cpp css cu cuh diff go h hpp java js lua patch ps1 py pyi pyx r"
    " rs sbatch sh ts",
    "programs": "class dll dylib egg exe jar pyc pyd sif so whl",
    "documents": "doc docx otf pdf ppt pptx tex ttf woff woff2",
    "temporary files": "crdownload db-journal db-shm db-wal lock swp",
}
_KIND = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_READ_ANYWAY = {"training_args.bin"}
_FOLDERS = {
    "version control": ".dvc .git .hg .svn",
    "installed packages": ".nox .tox .venv dist-packages node_modules site-packages venv",
    "a cache": ".cache .hypothesis .ipynb_checkpoints .mypy_cache .pytest_cache .ruff_cache"
    " .triton __MACOSX __pycache__",
    "deleted files or snapshots": ".snapshot .snapshots .Trash .trash",
}
_FOLDER_KIND = {name: kind for kind, names in _FOLDERS.items() for name in names.split()}
# What a folder holds can give it away when its name does not.
FOLDER_MARKS = {
    "pyvenv.cfg": "installed packages",
    "conda-meta": "installed packages",
    "CACHEDIR.TAG": "a cache",
}

_COMPRESSED = re.compile(r"(?<=[^/])\.(?:gz|bz2|xz|zstd?)$", re.IGNORECASE)
_ARCHIVE = re.compile(
    r"(?<=[^/])\.(?:zip|tar|tgz|tbz2?|txz|tzst|tar\.(?:gz|bz2|xz|zstd?))$", re.IGNORECASE
)
_WEIGHT_SHARD = re.compile(r"data-\d{5}-of-\d{5}")
_MLFLOW_KEY = re.compile(r"(?<=[0-9a-f]{32})/(?:metrics|params|tags)/")
_LEFTOVER = re.compile(r"\._|\.DS_Store$|events\.out\.superseded\.|tlsync\.tmp$")


def without_compression(path: str) -> str:
    return _COMPRESSED.sub("", path)


def without_archive_suffix(path: str) -> str:
    return _ARCHIVE.sub("", path)


def is_archive(path: str) -> bool:
    return _ARCHIVE.search(path) is not None


def folder_kind(name: str) -> str | None:
    """What a folder of this name is, if that rules out logs."""
    return _FOLDER_KIND.get(name)


def is_mlflow_key(path: str) -> bool:
    """Whether the file is a metric, param or tag, whose name may be anything, like `lora.r`."""
    return _MLFLOW_KEY.search(path) is not None


def file_kind(path: str) -> str | None:
    """What a file of this name is, if that rules out a log."""
    name = path.rpartition("/")[2]
    if _LEFTOVER.match(name):
        return "temporary or superseded files"
    # An event file ends in its host's name, which may end in anything.
    if name in _READ_ANYWAY or "tfevents" in name:
        return None
    # `model.pth.tar` is a checkpoint, not an archive.
    _, dot, suffix = without_compression(without_archive_suffix(name)).lower().rpartition(".")
    kind = WEIGHTS if _WEIGHT_SHARD.fullmatch(suffix) else _KIND.get(suffix)
    return kind if kind and dot and not is_mlflow_key(path) else None


def path_kind(path: str) -> str | None:
    """The kind of the outermost folder of `path` that has one, or else of the file."""
    folders = path.split("/")[:-1]
    return next(filter(None, map(folder_kind, folders)), None) or file_kind(path)
