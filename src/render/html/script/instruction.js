// An instruction as people write it (Intel, AT&T, or uops.info's name), and whether a form fits it.

const PREFIX = /^(lock|rep\w*) +/;
const CONDITIONS = {
  z: "e",
  nz: "ne",
  c: "b",
  nae: "b",
  nc: "ae",
  nb: "ae",
  na: "be",
  nbe: "a",
  nge: "l",
  nl: "ge",
  ng: "le",
  nle: "g",
  pe: "p",
  po: "np",
};
const MEMORY_BITS = {
  byte: 8,
  word: 16,
  dword: 32,
  fword: 48,
  qword: 64,
  mmword: 64,
  tbyte: 80,
  oword: 128,
  xmmword: 128,
  ymmword: 256,
  zmmword: 512,
};

/** How an operand may be written, and what a form calls it. `r8` is both a register and a class. */
const OPERAND_CLASSES = [
  [/^(r[a-d]x|r[sd]i|r[sb]p|r[89]|r1[0-5])$/, "r64"],
  [/^(e[a-d]x|e[sd]i|e[sb]p|r\d+d)$/, "r32"],
  [/^([a-d]x|[sd]i|[sb]p|r\d+w)$/, "r16"],
  [/^([a-d][lh]|[sd]il|[sb]pl|r\d+[bl]|r8h)$/, "r8"],
  [/^([xyzt]?mm|k)\d+$/, "$1"],
  [/^([c-gs]s|seg)$/, "sreg"],
  [/^st(\(?0\)?)?$/, "st\\([0i]\\)"],
  [/^st\(?\d\)?$/, "st\\(i\\)"],
  [/^i(\d+)$/, "imm$1"],
  [/^(i|imm)$/, "imm\\d+"],
  [/^(m|mem)$/, "m\\d*"],
  [/^vsib([xyz])mm$/, "vm\\d+$1"],
  [/^(\.\w+|\d+[bf]?|0x\w+)$/, "rel\\d+"],
];

/** Mnemonics that stand for another, and whether that one has an immediate after their operands. */
const ALIASES = [
  [/^(v?cmp)(?:n?(?:eq|l[te]|g[te])|(?:un)?ord|true|false)(?:_[ou][qs]|_[qs])?([ps][sdh])$/, "$1$2", true],
  [/^(vpcmp)(?:n?l[te]|neq|eq(?=u))(u?[bwdq])$/, "$1$2", true],
  [/^(v?pclmul)[lh]q[lh]qdq$/, "$1qdq", true],
  [/^mov([sz])[bw][wlq]$/, "mov$1x"],
  [/^movslq$/, "movsxd"],
  [/^movabs/, "mov"],
  [/^cwtl$/, "cwde"],
  [/^cltq$/, "cdqe"],
  [/^cltd$/, "cdq"],
  [/^cqto$/, "cqo"],
];
const SHIFT = /^(s[ah]|r[oc])[lr]$/;

const literally = (text) => text.replace(/[^\w ]/g, "\\$&");

function memoryPattern(text, isBroadcast) {
  const bits = MEMORY_BITS[text.match(/^[a-z]*/)[0]] ?? "\\d*";
  const index = text.match(/([xyz])mm\d/)?.[1];
  if (index) return `vm\\d+${index}`;
  return isBroadcast || text.includes("bcst") ? `m${bits}bcst` : `m${bits}`;
}

function immediatePattern(value) {
  const widths = [4, 8, 16, 32, 64].filter((bits) => -(2 ** (bits - 1)) <= value && value <= 2 ** bits - 1);
  return `imm(${widths.join("|")})`;
}

/** What the matching operand of a form must be. */
function operandPattern(written) {
  const text = written.replace(/\{.*?\}|[%$]/g, "").trim();
  const number = text
    .replace(/^(-?)(\d[\da-f]*)h$/, (_, sign, digits) => `${sign}0x${digits}`)
    .match(/^(-?)(0x[\da-f]+|\d+)$/);
  const patterns = [literally(text)];
  if (number) patterns.push(immediatePattern(Number(number[2]) * (number[1] ? -1 : 1)));
  else if (/[[:]|^(?!st\().*\(/.test(text)) patterns.push(memoryPattern(text, written.includes("{1to")));
  for (const [spelling, name] of OPERAND_CLASSES) if (spelling.test(text)) patterns.push(text.replace(spelling, name));
  return { text, pattern: new RegExp(`^(${patterns.join("|")})$`) };
}

/** At commas outside an address, or at spaces where there are only plain words. */
function splitOperands(text) {
  const parts = text.split(/^[\w ]*$/.test(text) ? " " : /,(?![^([]*[)\]])/);
  return parts.map((part) => part.trim()).filter((part) => !/^(\{.*\})?$/.test(part));
}

const usualPrefix = (prefix = "") => prefix.replace(/^rep[ez]$/, "rep").replace("repnz", "repne");
const maskingOf = (text) => (text.includes("{z}") ? "zero" : /\{%?k\d?\}/.test(text) ? "merge" : "none");
const isRounded = (text) => /\{(er|r[nduz]-sae)\}/.test(text);

/** The parts of an instruction or of a printed form, in lower case. */
function partsOf(text) {
  const [, mnemonic, rest] = text.replace(PREFIX, "").match(/^(\S*)(.*)$/s);
  const prefix = usualPrefix(text.match(PREFIX)?.[1]);
  return { prefix, mnemonic, operands: splitOperands(rest), masking: maskingOf(rest), isRounded: isRounded(rest) };
}

/** `vaddps_z (zmm, k, zmm, m32_1to16)`, or the same with underscores throughout, as in its page's address. */
function uopsInfoParts(text) {
  const plain = text
    .replace(/_1to\d+/, "bcst")
    .replace("vsib_", "vsib")
    .replace("st(0)", "st0")
    .replace(/\.html$/, "");
  const [mnemonic, ...words] = plain.split(/[\s_(),]+/).filter(isPresent);
  const isOperand = (word) =>
    /^([xyzt]?mm|k|[rmi]\d+(bcst|[lh])?|m|vsib.mm|rel\d+|[re]?ax|[ac]l|[01]|st.*|seg)$/.test(word);
  const [operands, hints] = [words.filter(isOperand), words.filter((word) => !isOperand(word))];
  const isMasked = operands[1] === "k" && operands.length > 2 && !mnemonic.startsWith("k");
  if (isMasked) operands.splice(1, 1);
  const masking = !isMasked ? "none" : hints.includes("z") ? "zero" : "merge";
  const prefix = usualPrefix(hints.find((hint) => PREFIX.test(`${hint} `)));
  return { prefix, mnemonic, operands, masking, isRounded: hints.includes("er"), hints };
}

function mnemonicsOf(written, isAtt) {
  const condition = written.match(/^(j|set|cmov)(.+)$/);
  const isAlias = condition && Object.hasOwn(CONDITIONS, condition[2]);
  const usual = isAlias ? condition[1] + CONDITIONS[condition[2]] : written;
  return isAtt && /[bwlq]$/.test(written) ? [usual, ...mnemonicsOf(written.slice(0, -1), false)] : [usual];
}

/** `hints` name an encoding, such as `evex` or `01`. */
function parseInstruction(text) {
  const encoding = text.match(/^\{(e?vex)\d?\} */);
  const isUopsInfo = /^\w+ *\([^%$]*$|^[a-z\d]+_\w*(\.html)?$/.test(text);
  const parts = isUopsInfo ? uopsInfoParts(text) : partsOf(text.slice(encoding?.[0].length));
  const isAtt = /[%$]/.test(text);
  const [alias, name, hasImmediate] = ALIASES.find(([spelling]) => spelling.test(parts.mnemonic)) ?? [];
  const mnemonics = mnemonicsOf(alias ? parts.mnemonic.replace(alias, name) : parts.mnemonic, isAtt);
  const written = isAtt ? parts.operands.toReversed() : parts.operands;
  const isShiftByOne =
    written.length === 1 && !/^[rm](8|16|32|64)?$/.test(written[0]) && mnemonics.some((word) => SHIFT.test(word));
  const implied = [hasImmediate && written.length > 1 && "imm8", isShiftByOne && "1"].filter(isPresent);
  return {
    hints: encoding ? [encoding[1]] : [],
    ...parts,
    mnemonics,
    operands: [...written, ...implied].map(operandPattern),
  };
}

function parseForm(form) {
  const parts = partsOf(form.toLowerCase());
  return { ...parts, operands: parts.operands.map((operand) => operand.replace(/\{.*/, "")) };
}

/** Whether the form starts with these operands. The last may be half typed. */
function startsAs(form, { operands }) {
  const fits = ({ text, pattern }, place) =>
    pattern.test(form.operands[place]) || (place === operands.length - 1 && form.operands[place].startsWith(text));
  return operands.length <= form.operands.length && operands.every(fits);
}

function isFormOf(form, instruction) {
  const { prefix, masking, operands } = instruction;
  const isDecoratedAlike =
    prefix === form.prefix && masking === form.masking && instruction.isRounded === form.isRounded;
  const fits = ({ pattern }, place) => pattern.test(form.operands[place]);
  return isDecoratedAlike && operands.length === form.operands.length && operands.every(fits);
}
