"""A small language for writing vector code that Numba compiles.

Python runs once, at compile time: its lists and loops unroll, while `Code.range`, `Code.when` and
arithmetic on `Value` emit LLVM instructions. Spelling the vectors out guarantees SIMD on any
processor, and compiles far faster than having Numba infer types for the unrolled passes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, TypeAlias

from llvmlite import ir
from numba.core import cgutils

INDEX = ir.IntType(64)
LANE = ir.IntType(32)
Operand: TypeAlias = "Value | float"


def _operator(on_integers: str, on_vectors: str = "") -> Callable[["Value", Operand], "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        builder, right = self.code.builder, self.like(other).ir
        if self.is_vector:  # `contract` lets a product and a sum fuse, and nothing else.
            return self.new(getattr(builder, on_vectors)(self.ir, right, flags=["contract"]))
        return self.new(getattr(builder, on_integers)(self.ir, right))

    return apply


class Value:
    """An integer, a vector of floats with a batch row in each lane, or a comparison of them."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code, self.ir = code, value

    __add__ = __radd__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __and__ = _operator("and_")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __neg__(self) -> "Value":
        return self.new(self.code.builder.fneg(self.ir))

    def __abs__(self) -> "Value":
        return self.call("fabs")

    def __lt__(self, other: Operand) -> "Value":
        builder = self.code.builder
        compare = builder.fcmp_ordered if self.is_vector else builder.icmp_signed
        return self.new(compare("<", self.ir, self.like(other).ir))

    @property
    def is_vector(self) -> bool:
        return isinstance(self.ir.type, ir.VectorType)

    def new(self, value: Any) -> "Value":
        return Value(self.code, value)

    def like(self, other: Operand) -> "Value":
        if isinstance(other, Value):
            return other
        return self.code.vector(other) if self.is_vector else self.code.index(int(other))

    def call(self, name: str, *others: Operand) -> "Value":
        """One of LLVM's own functions, such as `sqrt`, `copysign` or `smin`."""
        kind = self.ir.type
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if self.is_vector else "i64"
        args = [self.ir, *(self.like(other).ir for other in others)]
        signature = ir.FunctionType(kind, [kind] * len(args))
        builder = self.code.builder
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return self.new(builder.call(function, args))

    def trailing_zeros(self) -> "Value":
        return self.new(self.code.builder.cttz(self.ir, cgutils.true_bit))

    def choose(self, if_true: Operand, if_false: Operand) -> "Value":
        return self.new(self.code.builder.select(self.ir, *map(self._like_ir, (if_true, if_false))))

    def any(self) -> "Value":
        bits = self.code.builder.bitcast(self.ir, ir.IntType(self.code.lanes))
        return self.new(self.code.builder.icmp_unsigned("!=", bits, bits.type(0)))

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        """Lanes picked from this vector followed by `other`."""
        mask = ir.VectorType(LANE, len(picks))([LANE(pick) for pick in picks])
        return self.new(self.code.builder.shuffle_vector(self.ir, other.ir, mask))

    def _like_ir(self, other: Operand) -> Any:
        return self.like(other).ir


class Variable:
    """A value that changes as a loop runs. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._code = initial.code
        self._slot = cgutils.alloca_once(self._code.builder, initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._code.builder.store(value.ir, self._slot)


class Code:
    """The function being written."""

    def __init__(self, builder: Any, real: Any, itemsize: int, lanes: int) -> None:
        self.builder, self.itemsize, self.lanes = builder, itemsize, lanes
        self.vector_type = ir.VectorType(real, lanes)
        self.vector_bytes = itemsize * lanes

    def index(self, value: "Value | int") -> Value:
        return value if isinstance(value, Value) else Value(self, INDEX(value))

    def vector(self, values: float | Sequence[float]) -> Value:
        lanes = values if isinstance(values, Sequence) else [values] * self.lanes
        return Value(self, self.vector_type([self.vector_type.element(float(x)) for x in lanes]))

    def splat(self, scalar: Any) -> Value:
        first = Value(self, self.builder.insert_element(self.vector(0).ir, scalar, LANE(0)))
        return first.shuffle(first, [0] * self.lanes)

    def to_vector(self, integer: Value) -> Value:
        return self.splat(self.builder.sitofp(integer.ir, self.vector_type.element))

    def range(self, count: "Value | int") -> Iterator[Value]:
        """A loop at run time: the body of the `for` is written once."""
        with cgutils.for_range(self.builder, self.index(count).ir) as loop:
            yield Value(self, loop.index)

    def when(self, condition: Value, likely: bool | None = None) -> AbstractContextManager[Any]:
        return self.builder.if_then(condition.ir, likely)

    @contextmanager
    def repeat_while(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().ir, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def switch(self, selector: Value, cases: Sequence[Callable[[], None]]) -> None:
        after = self.builder.append_basic_block()
        switch = self.builder.switch(selector.ir, after)
        for number, case in enumerate(cases):
            block = self.builder.append_basic_block()
            switch.add_case(INDEX(number), block)
            self.builder.position_at_end(block)
            case()
            self.builder.branch(after)
        self.builder.position_at_end(after)


class Pointer:
    """An array, unchecked. Adding to it skips elements."""

    def __init__(self, code: Code, address: Any) -> None:
        self.code, self.address = code, address

    @classmethod
    def at_address(cls, address: Value, element: Any) -> Self:
        return cls(address.code, address.code.builder.inttoptr(address.ir, element.as_pointer()))

    def __add__(self, count: Value | int) -> Any:
        return type(self)(self.code, self.at(count))

    def at(self, index: Value | int) -> Any:
        return self.code.builder.gep(self.address, [self.code.index(index).ir], inbounds=True)

    def cast(self, element: Any) -> Any:
        return self.code.builder.bitcast(self.address, element.as_pointer())


class Integers(Pointer):
    def __getitem__(self, index: Value | int) -> Value:
        builder = self.code.builder
        return Value(self.code, builder.sext(builder.load(self.at(index)), INDEX))

    def pair(self, index: Value) -> tuple[Value, Value]:
        """Items 2 index and 2 index + 1, in some order. Neither may be negative."""
        both = Value(self.code, self.code.builder.load((self + index * 2).cast(INDEX), align=4))
        return both & 2**32 - 1, both >> 32

    def first(self, count: int) -> list[Value]:
        return [self[index] for index in range(count)]


class Vectors(Pointer):
    """Aligned vectors."""

    @classmethod
    def aligned(cls, floats: Pointer) -> "Vectors":
        """The vectors from the first cache line that starts inside `floats`."""
        code = floats.code
        address = Value(code, code.builder.ptrtoint(floats.address, INDEX))
        start = floats + ((0 - address) & 63) / code.itemsize
        return cls(code, start.cast(code.vector_type))

    def __getitem__(self, index: Value | int) -> Value:
        return Value(self.code, self.code.builder.load(self.at(index)))

    def __setitem__(self, index: Value | int, value: Value) -> None:
        self.code.builder.store(value.ir, self.at(index))

    def skip_bytes(self, count: Value) -> "Vectors":
        start = Pointer(self.code, self.cast(ir.IntType(8))) + count
        return Vectors(self.code, start.cast(self.code.vector_type))

    def floats(self) -> "Scalars":
        return Scalars(self.code, self.cast(self.code.vector_type.element))


class Scalars(Pointer):
    """Single floats, which reach vectors by broadcast or lane by lane."""

    def __getitem__(self, index: Value | int) -> Value:
        return self.code.splat(self.code.builder.load(self.at(index)))

    def read(self, start: Value) -> Value:
        """Consecutive floats, aligned or not."""
        address = (self + start).cast(self.code.vector_type)
        return Value(self.code, self.code.builder.load(address, align=self.code.itemsize))

    def write(self, start: Value, vector: Value) -> None:
        address = (self + start).cast(self.code.vector_type)
        self.code.builder.store(vector.ir, address, align=self.code.itemsize)

    def gather(self, indices: Sequence[Value]) -> Value:
        builder, vector = self.code.builder, self.code.vector(0).ir
        for lane, index in enumerate(indices):
            vector = builder.insert_element(vector, builder.load(self.at(index)), LANE(lane))
        return Value(self.code, vector)

    def scatter(self, indices: Sequence[Value], vector: Value, add: bool = False) -> None:
        builder = self.code.builder
        for lane, index in enumerate(indices):
            value = builder.extract_element(vector.ir, LANE(lane))
            if add:
                value = builder.fadd(builder.load(self.at(index)), value)
            builder.store(value, self.at(index))
