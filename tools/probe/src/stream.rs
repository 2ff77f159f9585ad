//! A TCP connection with one deadline for all that is done on it.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

/// A time-out for each read would let a server that drips its bytes hold the probe for good.
pub struct Stream {
    pub socket: TcpStream,
    deadline: Instant,
}

impl Stream {
    pub fn connect(address: SocketAddr, deadline: Instant) -> io::Result<Self> {
        Ok(Self { socket: TcpStream::connect_timeout(&address, time_left(deadline)?)?, deadline })
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    Some(deadline.saturating_duration_since(Instant::now()))
        .filter(|left| !left.is_zero())
        .ok_or(io::ErrorKind::TimedOut.into())
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(Some(time_left(self.deadline)?))?;
        self.socket.read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(Some(time_left(self.deadline)?))?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
