// A target of a few instructions, laid out as LLVM's own X86 is. Its figures are those of LLVM 14's
// haswell model, but its classes are chosen to try each thing that a patch can meet.

include "llvm/Target/Target.td"

def RAX : Register<"rax">;
def GR64 : RegisterClass<"X86", [i64], 64, (add RAX)>;

class X86FoldableSchedWrite : SchedWrite {
  SchedWrite Folded;
}

multiclass X86SchedWritePair {
  def Ld : SchedWrite;
  def NAME : X86FoldableSchedWrite {
    let Folded = !cast<SchedWrite>(NAME#"Ld");
  }
}

def ReadAfterLd : SchedRead;
defm WriteIMul : X86SchedWritePair;
defm WriteCount : X86SchedWritePair;
defm WriteScan : X86SchedWritePair;
defm WriteCRC32 : X86SchedWritePair;

class I<list<SchedReadWrite> Operands> : Instruction {
  let Namespace = "X86";
  let OutOperandList = (outs GR64:$dst);
  let InOperandList = (ins GR64:$src);
  let SchedRW = Operands;
}

def IMUL32rr : I<[WriteIMul]>;
def IMUL64rr : I<[WriteIMul]>;
def POPCNT64rr : I<[WriteCount]>;
def LZCNT64rr : I<[WriteCount]>;
def TZCNT64rr : I<[WriteCount]>;
def BSF64rr : I<[WriteScan]>;
def BSF64rm : I<[WriteScanLd]>;
def CRC32r64r64 : I<[WriteCRC32]>;
def CRC32r64m64 : I<[WriteCRC32Ld, ReadAfterLd]>;
def CRC32r32m32 : I<[WriteCRC32Ld, ReadAfterLd]>;
def PDEP64rr : I<[WriteCount]>;
def PEXT64rr : I<[WriteCount]>;

include "X86SchedHaswell.td"

def : ProcessorModel<"haswell", HaswellModel, []>;

def X86InstrInfo : InstrInfo;
def X86 : Target {
  let InstructionSet = X86InstrInfo;
}
