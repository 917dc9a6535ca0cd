//! A process that answers messages, and that never outlives the thread which made it.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fault::{self, Caught};
use super::fork_server::{self, Entry};

/// Proof of being in a child, whose death costs nothing.
pub struct Expendable(pub(super) ());

/// Why a child gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    Fault(Caught),
    /// With the instruction pointer, if the child still took signals.
    TimedOut(Option<u64>),
    Exited(i32),
    Killed(Signal),
}

/// Waiting is counted in slices rather than by the wall clock, so that time spent suspended by
/// Ctrl-Z is not taken for a hang.
const SLICE: Duration = Duration::from_millis(20);

/// No message comes near this; a longer one means that the code wrote to the socket.
const LONGEST_MESSAGE: u32 = 1 << 28;

/// One end of the socket between parent and child.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let message = postcard::to_stdvec(message).map_err(io::Error::other)?;
        self.0.get_mut().write_all(&[&(message.len() as u32).to_le_bytes(), &message[..]].concat())
    }

    /// `keep_waiting` is asked after each slice of silence.
    pub fn receive<T: DeserializeOwned>(&mut self, mut keep_waiting: impl FnMut() -> bool) -> io::Result<T> {
        let mut fill = |mut buffer: &mut [u8]| {
            while !buffer.is_empty() {
                match self.0.read(buffer) {
                    Ok(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof)),
                    Ok(count) => buffer = &mut buffer[count..],
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock && keep_waiting() => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        let mut length = [0; 4];
        fill(&mut length)?;
        let mut message = vec![0; u32::from_le_bytes(length).min(LONGEST_MESSAGE) as usize];
        fill(&mut message)?;
        postcard::from_bytes(&message).map_err(io::Error::other)
    }
}

pub struct Child {
    pid: Pid,
    channel: Channel,
    /// Where the child reports a fault.
    faults: UnixStream,
    death: Option<Death>,
}

/// Defines a static [`Entry`] that runs a function in every child. The loader calls it before `main`,
/// so it works in any program that links this library.
macro_rules! child_entry {
    ($name:ident, $serve:path) => {
        // SAFETY: the section holds pointers to C functions, which may ignore their arguments.
        #[unsafe(link_section = ".init_array")]
        #[used]
        static $name: $crate::sys::fork_server::Entry = {
            extern "C" fn enter() {
                $crate::sys::child::divert($serve)
            }
            enter
        };
    };
}
pub(crate) use child_entry;

/// In a child, runs `serve` and exits. In a program that a user has started, it does nothing.
pub fn divert(serve: fn(&Expendable, Channel)) {
    let Some([channel, faults]) = fork_server::serve() else { return };
    if fault::report_to(faults).is_ok() {
        serve(&Expendable(()), Channel(BufReader::new(channel.into())));
    }
    std::process::exit(2)
}

impl Child {
    pub fn spawn(entry: Entry) -> Result<Self> {
        let pair = || UnixStream::pair().context("cannot make a socket for a worker");
        let ((channel, their_channel), (faults, their_faults)) = (pair()?, pair()?);
        channel.set_read_timeout(Some(SLICE))?;
        faults.set_nonblocking(true)?;
        let pid = fork_server::fork(entry, [their_channel.as_raw_fd(), their_faults.as_raw_fd()]);
        let pid = pid.context("cannot start a worker process")?;
        Ok(Self { pid, channel: Channel(BufReader::new(channel)), faults, death: None })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Sends a message and waits for the answer. After an error the child is dead.
    pub fn ask<T: DeserializeOwned>(&mut self, message: &impl Serialize, timeout: Duration) -> Result<T, Death> {
        if let Some(death) = self.death {
            return Err(death);
        }
        let mut waited = Duration::ZERO;
        let answer = self.channel.send(message).and_then(|()| {
            self.channel.receive(|| {
                waited += SLICE;
                waited < timeout
            })
        });
        answer.map_err(|error| {
            let timed_out = error.kind() == ErrorKind::WouldBlock;
            if timed_out {
                let _ = kill(self.pid, fault::STOP);
                let mut grace = 0..10;
                let _ = self.channel.receive::<()>(|| grace.next().is_some());
            }
            let death = match (self.reap(), Caught::read(&self.faults)) {
                (_, caught) if timed_out => Death::TimedOut(caught.map(|caught| caught.at)),
                (_, Some(caught)) => Death::Fault(caught),
                (Some(WaitStatus::Exited(_, status)), _) => Death::Exited(status),
                (Some(WaitStatus::Signaled(_, signal, _)), _) => Death::Killed(signal),
                _ => Death::Killed(Signal::SIGKILL),
            };
            *self.death.insert(death)
        })
    }

    fn reap(&self) -> Option<WaitStatus> {
        // The group holds whatever a snippet forked.
        let _ = killpg(self.pid, Signal::SIGKILL);
        let _ = kill(self.pid, Signal::SIGKILL);
        waitpid(self.pid, None).ok()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.death.is_none() {
            self.reap();
        }
    }
}
