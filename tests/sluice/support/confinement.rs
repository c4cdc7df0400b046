//! The limits on memory and time under which every test runs the binary.

use std::process::Command;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

/// Less than an answer of 200 MB. The heap and the threads' stacks count, and mapped code does not.
const MEMORY_CAP_BYTES: u32 = 160 << 20;
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What to put before a command line, so that Linux refuses the process more memory than the cap.
pub(super) fn memory_cap() -> Vec<String> {
    if cfg!(target_os = "linux") && crate::CAPS_MEMORY {
        vec!["prlimit".into(), format!("--data={MEMORY_CAP_BYTES}"), "--core=0".into()]
    } else {
        Vec::new()
    }
}

/// Each process that is being waited for, and when it is killed.
static AWAITED: Mutex<Vec<(u32, Instant)>> = Mutex::new(Vec::new());

/// Fails the test if `wait` takes longer than `patience`, and kills the process to end the wait.
/// The waiting stays on this thread, as the benchmarks time it.
pub fn within<T>(patience: Duration, pid: u32, wait: impl FnOnce() -> T) -> T {
    static WATCHDOG: Once = Once::new();
    WATCHDOG.call_once(|| drop(std::thread::spawn(kill_the_overdue)));
    let entry = (pid, Instant::now() + patience);
    AWAITED.lock().unwrap().push(entry);
    let result = wait();
    AWAITED.lock().unwrap().retain(|other| *other != entry);
    assert!(Instant::now() < entry.1, "no answer within {patience:?}");
    result
}

fn kill_the_overdue() {
    loop {
        std::thread::sleep(Duration::from_millis(500));
        for (pid, _) in AWAITED.lock().unwrap().extract_if(.., |(_, deadline)| *deadline <= Instant::now()) {
            Command::new("kill").args(["-KILL", &pid.to_string()]).status().ok();
        }
    }
}

/// A starter for `Deployment::command_through`. With the signal ignored, a write past the limit on a file's size
/// fails as one to a full disk does.
pub const WITH_FILLABLE_DISK: [&str; 3] = ["sh", "-c", r#"trap '' XFSZ; exec "$0" "$@""#];

pub fn fill_disk(pid: u32) {
    limit_file_size(pid, "0");
}

pub fn free_disk(pid: u32) {
    limit_file_size(pid, "unlimited");
}

fn limit_file_size(pid: u32, bytes: &str) {
    let status = Command::new("prlimit").args([format!("--pid={pid}"), format!("--fsize={bytes}:")]).status();
    assert!(status.unwrap().success());
}
