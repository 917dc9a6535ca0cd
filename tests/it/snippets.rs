//! `snippet`, with code that behaves and code that does not.

use serde_json::{Value, json};

use crate::common::*;

fn snippet(code: &str, more: &[&str]) -> Ran {
    let folder = Folder::new();
    folder.write("s.s", code);
    folder.measure(&[&["snippet", "s.s"], more].concat())
}

#[track_caller]
fn reason(code: &str, more: &[&str]) -> String {
    let record = documents(&snippet(code, more).exits(1).out).remove(0);
    assert_eq!(record["status"], "failed");
    record["reason"].as_str().unwrap().into()
}

fn warnings(code: &str) -> String {
    snippet(code, &[]).record()["warnings"].to_string()
}

fn dumped(code: &str, view: &str) -> Value {
    snippet(code, &["--dump", view]).record()["dump"][view].clone()
}

#[test]
fn a_chain_is_timed_from_a_file_inline_or_from_standard_input() {
    let folder = Folder::new();
    for bytes in as_windows_saves("# Größe\nADD RAX, RBX\n\nADD RAX, RCX\n") {
        folder.write("two.S", bytes);
        let piped = Ran::of(
            folder
                .command(&["snippet", "-", "two.S", "-e", "add rax, rbx; add rax, rcx", "--patience", "0.2"])
                .stdin(std::fs::File::open(folder.root().join("two.S")).unwrap()),
        );
        for (record, id) in piped.records().iter().zip(["stdin", "two", "inline"]) {
            assert_cycles(record, 1.7..2.5);
            assert_eq!((&record["id"], &record["carried_by"]), (&json!(id), &json!(["rax"])));
        }
    }
}

#[test]
fn a_fault_names_its_signal_its_address_and_its_line() {
    for (code, parts) in [
        ("nop\nmov rax, [0x1230]", ["SIGSEGV", "0x1230", "s.s:2"]),
        (".rept 3\nnop\n.endr\nud2", ["SIGILL", "`ud2`", "s.s:4"]),
        ("xor ecx, ecx\n\ndiv ecx", ["SIGFPE", "zero", "s.s:3"]),
        ("int3\nnop", ["SIGTRAP", "`int3`", "s.s:1"]),
        ("xor esp, esp\npush rax", ["SIGSEGV", "0xfffffffffffffff8", "s.s:2"]),
        ("mov eax, 60\nsyscall\nnop", ["system call", "--allow-syscalls", "s.s:2"]),
        ("# OPCYCLES-SETUP-BEGIN\nhlt\n# OPCYCLES-SETUP-END\nnop", ["SIGSEGV", "privileged", "s.s:2"]),
        ("# LLVM-MCA-BEGIN\ncall f\n# LLVM-MCA-END\nf: mov eax, 39\nsyscall\nret", ["system call", "SIGSYS", "s.s:5"]),
        ("nop\nadd rsp, 40\nret", ["prologue", "`ret`", "s.s:3"]),
        ("mov eax, 0x5000\njmp rax", ["SIGSEGV", "0x5000", "outside the snippet"]),
    ] {
        let reason = reason(code, &[]);
        assert!(parts.iter().all(|part| reason.contains(part)), "{code}: {reason}");
    }
}

#[test]
fn a_hang_or_an_exit_becomes_a_record_and_the_run_goes_on() {
    assert!(reason("nop\n1: jmp 1b", &["--timeout", "0.3"]).contains("timed out"));
    assert!(reason("mov eax, 60\nmov edi, 7\nsyscall", &["--allow-syscalls"]).contains("exit status 7"));
    let records = documents(&measure(&["snippet", "-e", "ud2", "-e", "nop"]).exits(1).out);
    assert_eq!([&records[0]["status"], &records[1]["status"]], ["failed", "measured"]);
}

#[test]
fn code_may_wreck_any_state() {
    let all_registers =
        ".irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\nadc \\r, 1\n.endr";
    for code in [
        all_registers,
        &all_registers.replace("adc", "add"),
        "std",
        "pushfq; or dword ptr [rsp], 0x40000; popfq",
        "push 0; ldmxcsr [rsp]; fldcw [rsp]; pop rax",
        "xor eax, eax; mov fs, eax",
        "mov fs:[0], rax",
    ] {
        assert_eq!(snippet(code, &[]).record()["status"], "measured", "{code}");
    }
    assert_eq!(snippet("mov eax, 39\nsyscall", &["--allow-syscalls"]).record()["status"], "measured");
}

#[test]
fn the_loop_leaves_the_flags_and_the_registers_alone() {
    // Each dies if the carry or RCX ever differs from its starting value.
    for code in [
        "# LLVM-EXEGESIS-DEFREG EFLAGS 41\njz 1f\nud2\n1:",
        "# LLVM-EXEGESIS-DEFREG EFLAGS 40\n# LLVM-EXEGESIS-DEFREG RCX 0\njnz 2f\njrcxz 1f\n2: ud2\n1:",
    ] {
        assert_eq!(snippet(code, &[]).record()["status"], "measured", "{code}");
    }
}

#[test]
fn dumps_show_the_state_after_one_pass() {
    assert_eq!(
        dumped("# OPCYCLES-SET xmm0:f32 1 2 3 -4.5\naddps xmm0, xmm0", "xmm0:f32"),
        json!([2.0, 4.0, 6.0, -9.0])
    );
    assert_eq!(dumped("# OPCYCLES-SETUP-BEGIN\nmov eax, 40\n# OPCYCLES-SETUP-END\nsub eax, 42", "eax:i32"), json!(-2));
    assert_eq!(dumped("add rax, [rip + k]\nadd rax, [k + 8]\n.data\nk: .quad 10, 100", "rax:u64"), json!(111));
    let transpose = std::fs::read_to_string(in_repository("snippets/transpose.s")).unwrap();
    assert_eq!(
        dumped(&transpose, "rdi:i32[4x4]"),
        json!([[1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15], [4, 8, 12, 16]])
    );
    snippet("nop", &["--dump", "xmm0:f16"]).refuses("`f16` is not one of");
}

#[test]
fn memory_and_addresses_follow_their_annotations() {
    let twice =
        "# LLVM-EXEGESIS-MEM-DEF b 4096 0102\n# LLVM-EXEGESIS-MEM-MAP b 1048576\n# LLVM-EXEGESIS-MEM-MAP b 0x200000\n";
    assert_eq!(dumped(&format!("{twice}inc byte ptr [0x100000]\nmov eax, [0x200000]"), "eax:u8"), json!([3, 1, 2, 1]));
    assert_eq!(dumped(&format!("{twice}# LLVM-EXEGESIS-DEFREG GS 200000\nmov ax, gs:[2]"), "ax:u16"), json!(0x102));
    assert_eq!(
        dumped("# LLVM-EXEGESIS-SNIPPET-ADDRESS 20000000\n1: lea rax, [rip + 1b]", "rax:u64"),
        json!(0x2000_0000)
    );
    assert!(reason("# LLVM-EXEGESIS-SNIPPET-ADDRESS 123400000000\nsyscall", &[]).contains("system call"));
}

#[test]
fn a_whole_function_is_called() {
    let record = snippet("f:\n\tleal 5(%rdi), %eax\n\tret\n", &["--dump", "eax:i32"]).record();
    assert_eq!(record["dump"]["eax:i32"], 6);
    assert!(record["warnings"].to_string().contains("called as a function"));
}

#[test]
fn warnings_explain_a_surprise() {
    assert!(warnings("# OPCYCLES-SET xmm0:f64 1e-310\nmulsd xmm0, xmm1").contains("subnormal"));
    assert!(warnings("# OPCYCLES-SET xmm1:f32 -1\nsqrtps xmm0, xmm1").contains("NaN"));
    assert!(warnings("fld1").contains("x87 stack"));
    assert!(warnings("imul rax, rbx, 3").contains("this is a throughput"));
    assert_eq!(warnings("mulsd xmm0, xmm1"), "null");
}

#[test]
fn rates_follow_from_the_cycles() {
    let record = snippet("mulps xmm0, xmm1\nmulpd xmm2, xmm3", &[]).record();
    let number = |key: &str| record[key].as_f64().unwrap();
    assert!((number("ipc") * number("cycles") - 2.0).abs() < 0.02, "{record}");
    assert!((number("gflops") * number("nanoseconds") - 6.0).abs() < 0.06, "{record}");
    let given = snippet("imul rax, rbx", &["--flops", "10"]).record();
    assert!((given["gflops"].as_f64().unwrap() * given["nanoseconds"].as_f64().unwrap() - 10.0).abs() < 0.1);
}

#[test]
fn software_events_are_counted_for_each_pass() {
    // madvise(MADV_DONTNEED) drops the page, so that each pass faults it in again.
    let code = "# LLVM-EXEGESIS-LIVEIN RDI\nmov [rdi], eax\nmov eax, 28\nmov esi, 4096\nmov edx, 4\nsyscall";
    let ran = snippet(code, &["--allow-syscalls", "--event", "page-faults,major-faults"]);
    if ran.status == Some(2) {
        return ran.refuses("perf_event");
    }
    assert_eq!(ran.record()["events"], json!({"page-faults": 1.0, "major-faults": 0.0}));
    snippet("nop", &["--event", "bananas"]).refuses("raw code");
}

#[test]
fn input_past_a_limit_is_refused() {
    snippet(&"nop\n".repeat(2_400_000), &[]).refuses("larger than the limit of 8 MiB");
    snippet(".fill 1 << 17, 8, 0x841f0f\nnop", &[]).refuses("limit of 1 MiB");
    snippet(".rept 100000\n.rept 100000\nx = 1\n.endr\n.endr", &[]).refuses("limit");
    snippet(".skip 100000000", &[]).refuses("limit");
    snippet(".fill 1 << 30, 1, 0x90", &[]).refuses("limit");
}

#[test]
fn the_examples_run_as_a_suite() {
    let records = measure(&["snippet", &in_repository("snippets")]).records();
    assert!(records.iter().filter(|record| record["status"] == "measured").count() >= 10);
}

#[test]
fn code_that_the_cpu_lacks_is_skipped_in_a_folder_and_fails_when_named() {
    let folder = Folder::new();
    // No CPU has both of these.
    folder.write("rare.s", "pfadd mm0, mm1\nvexp2ps zmm0, zmm1");
    assert_eq!(folder.measure(&["snippet", "."]).record()["status"], "skipped");
    folder.measure(&["snippet", "rare.s"]).exits(1).says("this CPU lacks");
}

#[test]
fn a_chase_through_arithmetic_gets_values_that_keep_its_chain() {
    let record = measure(&["snippet", "-e", "mov rbx, [rdx]; mov rdx, rbx; imul rdx, r14"]).record();
    assert!(record["reset"].is_null(), "{record}");
    assert_cycles(&record, 6.5..9.5);
}

#[test]
fn a_divisor_that_feeds_itself_gets_values_that_never_make_it_zero() {
    let record = measure(&["snippet", "-e", "neg ecx; mov eax, ebx; xor edx, edx; div ecx; mov ecx, eax"]).record();
    assert!(record["reset"].is_null() && record["status"] == "measured", "{record}");
}
