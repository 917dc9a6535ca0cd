//! Instructions to bytes, bytes to instructions, and instructions to text.

use std::cell::RefCell;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, Encoder, Formatter, IcedError, Instruction, IntelFormatter,
    MemorySizeOptions,
};

pub fn encode<'a>(instructions: impl IntoIterator<Item = &'a Instruction>) -> Result<Vec<u8>, IcedError> {
    let mut encoder = Encoder::try_with_capacity(64, 64)?;
    for instruction in instructions {
        encoder.encode(instruction, 0)?;
    }
    Ok(encoder.take_buffer())
}

/// Bytes that are no instruction come out as `Code::INVALID`.
pub fn decode(bytes: &[u8], address: u64) -> Vec<Instruction> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter().collect()
}

/// Where the displacement and the immediate are in the bytes of one instruction.
pub fn fields(bytes: &[u8]) -> ConstantOffsets {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    let instruction = decoder.decode();
    decoder.get_constant_offsets(&instruction)
}

/// The size in bytes of the widest register or memory operand.
pub fn widest_operand(instructions: &[Instruction]) -> usize {
    let width = |instruction: &Instruction| {
        let registers = (0..instruction.op_count()).map(|position| instruction.op_register(position).size());
        // A broadcast or a gather is as wide as the operation, whatever it loads and writes.
        let implied = [instruction.op_code().memory_size().size(), instruction.memory_index().size()];
        registers.chain(implied).filter(|size| *size <= 64).max().unwrap_or(0)
    };
    instructions.iter().map(width).max().unwrap_or(0)
}

/// Intel syntax, as GNU `as` reads it.
pub fn print(instruction: &Instruction) -> String {
    thread_local! {
        static FORMATTER: RefCell<IntelFormatter> = RefCell::new({
            let mut formatter = IntelFormatter::new();
            let options = formatter.options_mut();
            options.set_space_after_operand_separator(true);
            options.set_hex_prefix("0x");
            options.set_hex_suffix("");
            options.set_uppercase_hex(false);
            options.set_branch_leading_zeros(false);
            options.set_memory_size_options(MemorySizeOptions::Always);
            formatter
        });
    }
    let mut text = String::new();
    FORMATTER.with_borrow_mut(|formatter| formatter.format(instruction, &mut text));
    if instruction.op_count() == 1 && text.starts_with('f') {
        // The formatter adds the implicit top of the x87 stack, which assemblers refuse.
        return text.trim_end_matches(", st").replacen(" st, ", " ", 1);
    }
    // It also puts embedded rounding on the destination, under a name of its own.
    match text.split_once("{rne-sae}") {
        Some((before, after)) => format!("{before}{after}, {{rn-sae}}"),
        None => text,
    }
}
