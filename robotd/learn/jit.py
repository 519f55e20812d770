"""The decorators that compile, with numba's options and its cache."""

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import infer_global
from numba.extending import overload

import robotd.learn.by_reference  # noqa: F401 (it registers itself with numba)
from robotd.learn.linking import Inner, InnerCompiler, InnerEntry, KernelCompiler

type _Function = Callable[..., Any]

# Counting references to a state's arrays costs more than the arithmetic, so `_nrt` is off and
# kernels cannot allocate. Division follows NumPy: a diverging learner yields NaN and never raises.
# `forceinline` is stated because a function would otherwise inherit its caller's.
_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "forceinline": False,
}
_KEEP_OLD_CACHES_S = 30 * 86400
# The packages whose kernels a package's own can call. Anyone else's may call any that are loaded.
_REACHES = {"robotd": {"robotd"}, "robotd_sim": {"robotd", "robotd_sim"}}
_PACKAGES: set[str] = set()
_INNERS: list[Inner] = []  # numba refers to them only weakly


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it. Other kernels get an `Inner` of it instead."""

    def __init__(self, function: _Function, options: dict[str, Any]) -> None:
        for_python = options | {"nogil": True}
        super().__init__(function, targetoptions=for_python, pipeline_class=KernelCompiler)
        self._options = options
        _Cache.give_to(self)

    @functools.cached_property
    def _inner(self) -> Inner:
        return _InnerCache.give_to(Inner(self.py_func, self._options))

    @property
    def _numba_type_(self) -> Any:
        return self._inner._numba_type_


def kernel_with[F: _Function](**options: Any) -> Callable[[F], F]:
    """`kernel` with more numba options, such as `forceinline` or single `fastmath` flags."""

    def compile_lazily(function: F) -> F:
        return cast(F, _Kernel(function, _OPTIONS | options))

    return compile_lazily


def kernel[F: _Function](function: F) -> F:
    """Compile and cache a function that Python calls, and kernels may. It cannot allocate."""
    return kernel_with()(function)


def inner[F: _Function](function: F, **options: Any) -> F:
    """Compile a function into the kernels that call it. From Python it runs as Python."""
    _package(function)
    _INNERS.append(compiled := Inner(function, _OPTIONS | options))
    infer_global(function, compiled._numba_type_)
    return function


def inline[F: _Function](function: F) -> F:
    """`inner` for a small function on a hot path."""
    return inner(function, forceinline=True)


def fixed_to[F: _Function](compiled: F, *args: Any) -> F:
    """A kernel for arguments of just these types, which it does not check.

    Working out the type of a large state takes numba longer than most ticks.
    """
    return cast(F, cast(_Kernel, compiled).compile(tuple(map(numba.typeof, args))))


class Method[**P, R]:
    """A function chosen by the class of its first argument, a NamedTuple of arrays.

    Kernels call `method.call`, bound to a global name. Unlike jitclasses and functions passed as
    arguments, this caches. For a class that has no kernel, the decorated function itself runs.
    """

    def __init__(self, signature: Callable[P, R]) -> None:
        self._kernels: dict[type, Callable[..., R]] = {}
        otherwise = inner(signature)

        @functools.wraps(signature)
        def call(*args: Any) -> R:
            return self._kernels.get(type(args[0]), otherwise)(*args)

        def choose(*args: Any) -> Callable[..., R]:
            chosen = self._kernels.get(args[0].instance_class, otherwise)
            return lambda *args: chosen(*args)

        del call.__wrapped__
        options = _OPTIONS | {"forceinline": True, "pipeline_class": InnerCompiler}
        overload(call, jit_options=options, strict=False)(choose)
        self.call = cast(Callable[P, R], call)

    def compiled_for(self, state: object) -> bool:
        return numba.extending.is_jitted(self._kernels.get(type(state))) is True

    def fixed_to(self, *args: P.args, **_: P.kwargs) -> Callable[P, R]:
        """`call` for arguments of just these types, which it does not check."""
        chosen = self._kernels[type(args[0])]
        return fixed_to(chosen, *args) if self.compiled_for(args[0]) else chosen

    def must_compile(self, *args: P.args, **_: P.kwargs) -> bool:
        """Whether the kernel for these arguments is neither loaded nor in the cache."""
        chosen: Any = self._kernels[type(args[0])]
        if not self.compiled_for(args[0]) or not isinstance(chosen._cache, _Cache):
            return False
        signature = tuple(map(numba.typeof, args))
        return signature not in chosen.overloads and not chosen._cache.holds(
            signature, chosen.targetctx.codegen()
        )

    def of[F: _Function](self, state_class: type) -> Callable[[F], F]:
        """Register the decorated kernel for states of `state_class`."""

        def register(implementation: F) -> F:
            self._kernels[state_class] = implementation
            return implementation

        return register


def cache_root() -> Path:
    """ROBOTD_CACHE_DIR, else systemd's CacheDirectory, else the user's cache folder."""
    chosen = os.environ.get("ROBOTD_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY")
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(chosen or Path(user_cache) / "robotd")


def source_digest(folders: Iterable[Path]) -> str:
    """Of the Python files under `folders`, and of the library, the body and the robot agent."""
    robotd, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder in (robotd / "learn", robotd / "body", robotd / "agent", *folders):
        for source in sorted(folder.rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def _package(function: Callable[..., Any]) -> str:
    """The top of the function's module, which is noted as one that has compiled code."""
    package = function.__module__.partition(".")[0]
    _PACKAGES.add(package)
    return package


@functools.cache
def _cache_folder(packages: frozenset[str]) -> Path:
    """A folder named by every source file of `packages`.

    numba itself watches only the function's own file, and misses edits to its callees.
    """
    files = (getattr(sys.modules[package], "__file__", None) for package in packages - {"robotd"})
    sources = source_digest(sorted({Path(file).parent for file in files if file}))
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {sources}".encode())
    cache = cache_root() / f"kernels-{digest.hexdigest()[:16]}"
    if not cache.exists():
        for old in cache_root().glob("kernels-*"):
            if time.time() - old.stat().st_mtime > _KEEP_OLD_CACHES_S:
                shutil.rmtree(old, ignore_errors=True)
        cache.mkdir(parents=True, exist_ok=True)
    return cache


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, in `_cache_folder`, where a damaged entry is a miss."""

    _suffix = ""

    @classmethod
    def give_to[D: CPUDispatcher](cls, dispatcher: D) -> D:
        with contextlib.suppress(OSError, RuntimeError):  # nowhere to write: compile every time
            dispatcher._cache = cls(dispatcher.py_func)
        return dispatcher

    def __init__(self, function: Callable[..., Any]) -> None:
        self._package = _package(function)
        if self._package in _REACHES:
            # Digest the source as it was imported, in case it is edited before the first call.
            _ = self._folder
        self._function_name = f"{function.__module__}.{function.__qualname__}{self._suffix}"
        self._py_func = function
        self._name = repr(function)
        self._enabled = True
        self._cache_path = ""

    @property
    def _folder(self) -> Path:
        return _cache_folder(frozenset(_REACHES.get(self._package, _PACKAGES)))

    @functools.cached_property
    def _impl(self) -> Any:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)
        try:
            return self._impl_class(self._py_func)
        finally:
            numba.config.CACHE_DIR = users_folder

    def _select(self, signature: Any, codegen: Any) -> None:
        # One index for each signature: with a shared one, two processes that compile at once
        # can file different code under the same name.
        key = hashlib.sha256(f"{signature} {codegen.magic_tuple()}".encode()).hexdigest()[:16]
        self._cache_path = str(self._folder)
        self._cache_file = IndexDataCacheFile(self._cache_path, f"{self._function_name}-{key}", 0)

    def holds(self, signature: Any, codegen: Any) -> bool:
        self._select(signature, codegen)
        return Path(self._cache_file._index_path).exists()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            self._select(signature, context.codegen())
            # The public method first imports all that compiling needs, SciPy's BLAS too, which
            # is a third of a warm start. Code without reference counts links against none of it.
            return self._load_overload(signature, context)
        except Exception:  # a power cut leaves truncated files, which fail in many ways
            with contextlib.suppress(OSError, AttributeError):  # or there is nowhere to write
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, RuntimeError):  # a full disk only costs a compile
            self._select(signature, compiled.codegen)
            super().save_overload(signature, compiled)


class _InnerCache(_Cache):
    _impl_class, _suffix = InnerEntry, ".inner"
