"""numba's compiler, arranged so that LLVM optimises each kernel once, with all that it calls.

Left alone, numba optimises a function, and makes its machine code, at every level of nesting. This
and `jit.py` are the only modules that use numba's private parts.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import types
from numba.core.caching import CompileResultCacheImpl
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, compile_result
from numba.core.registry import CPUDispatcher


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Just enough to shrink the code, which is copied into each caller."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """Without numba's passes for reference counts, of which there are none."""
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _ForPython(_Library):
    def _get_module_for_linking(self) -> Any:
        """Nothing links to it, so the cache gets only its functions' names, which load quickly."""
        names = (function.name for function in self.get_defined_functions())
        return binding.parse_assembly("".join(f'define void @"{n}"() {{ret void}}' for n in names))


class _ForLinking(_Library):
    """Code that only kernels call. They optimise it and make its machine code, so it need not."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class KernelCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _ForPython(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


class InnerCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _ForLinking(target.codegen(), "inner"), *rest)


class Inner(CPUDispatcher):  # type: ignore[misc]
    """A function as kernels call it."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        options = options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=InnerCompiler)

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant that it is given."""
        general = {name: types.unliteral(each) for name, each in keywords.items()}
        return super().get_call_template([*map(types.unliteral, args)], general)


class InnerEntry(CompileResultCacheImpl):  # type: ignore[misc]
    """How the cache holds an `Inner`: as LLVM's bitcode, not yet optimised."""

    def reduce(self, compiled: Any) -> Any:
        description = compiled.fndesc
        description.typemap = description.calltypes = None  # which do not pickle
        bitcode = compiled.library._get_module_for_linking().as_bitcode()
        return bitcode, description, compiled.environment, compiled.signature

    def rebuild(self, target: Any, entry: Any) -> Any:
        bitcode, description, environment, signature = entry
        library = _ForLinking(target.codegen(), "inner")
        library._shared_module, library._finalized = binding.parse_bitcode(bitcode), True
        return compile_result(
            typing_context=target.typing_context,
            target_context=target,
            entry_point=target.get_executable(library, description, environment),
            library=library,
            fndesc=description,
            environment=environment,
            signature=signature,
            objectmode=False,
            lifted=(),
        )
