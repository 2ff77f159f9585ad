//! TLS records in the two streams of a TCP connection.

mod search;
mod sizes;
mod tunnel;

use crate::{
    Cursor, Side,
    conversation::Conversation,
    hello,
    messages::{self, Deframer, MAX_MESSAGE, Message},
};
use leafscore_core::Hidden;
use search::{Search, Start};
use sizes::Sizes;
use tunnel::Preamble;

const CHANGE_CIPHER_SPEC: u8 = 20;
const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const HEARTBEAT: u8 = 24;

/// Bytes of a side in which its first hello must begin.
const MAX_PREAMBLE: usize = 32 * 1024;
/// Bytes of a side in which the handshake must end. A full message fits in records of one byte.
const MAX_STREAM: usize = 8 * MAX_MESSAGE;
/// Bytes of the server for which a late ClientHello or Finished is awaited.
const MAX_WAIT: usize = 64 * 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Searching,
    Ssl2Hello,
    Records,
    Stopped,
}

#[derive(Clone, Default)]
struct Stream {
    state: State,
    search: Search,
    preamble: Preamble,
    searched: usize,
    /// Bytes that the other side has acknowledged, and that have not been read.
    owed: u64,
    read: usize,
    /// A message has made sense, so the stream is TLS for good.
    is_confirmed: bool,
    /// It began as a HelloRequest does, and so does an encrypted Finished.
    is_doubtful: bool,
    header: [u8; 5],
    header_filled: usize,
    /// Bytes left of the current record.
    remaining: usize,
    deframer: Deframer,
    ssl2_hello: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Streams {
    streams: [Stream; 2],
    last_speaker: Option<Side>,
    sizes: Sizes,
    waited: usize,
}

impl Streams {
    /// Returns whether the handshake is read.
    pub fn feed(&mut self, conversation: &mut Conversation, side: Side, bytes: &[u8]) -> bool {
        if self.last_speaker.replace(side) != Some(side) {
            self.streams[side as usize].search.take_turn();
        }
        if conversation.is_settled() && conversation.is_server(side) {
            self.waited += bytes.len();
        }
        let mut input = Cursor(bytes);
        while !input.0.is_empty() && !self.is_done(conversation) {
            let (stream, unread) = (&mut self.streams[side as usize], input.0.len());
            match stream.state {
                State::Searching => self.search(conversation, side, &mut input),
                State::Ssl2Hello => stream.read_ssl2_hello(conversation, side, &mut input),
                State::Records => self.read_record(conversation, side, &mut input),
                State::Stopped => break,
            }
            self.count(conversation, side, unread - input.0.len());
        }
        self.is_done(conversation)
    }

    pub fn expect(&mut self, side: Side, count: u64) {
        self.streams[side as usize].owed = count;
    }

    pub fn gap(&mut self, conversation: &mut Conversation, side: Side) -> bool {
        let stream = &mut self.streams[side as usize];
        if stream.is_searching() {
            (stream.state, stream.deframer) = (State::Searching, Deframer::default());
            stream.search.restart();
            stream.preamble.restart();
        } else {
            stream.stop(conversation, side);
        }
        self.is_done(conversation)
    }

    pub fn finish(&mut self, conversation: &mut Conversation) {
        let Some(client) = conversation.client else { return };
        self.streams[client.other() as usize].stop(conversation, client.other());
        let [asked, answered] = [client, client.other()].map(|side| &self.streams[side as usize].preamble);
        conversation.handshake.route = asked.route(answered);
        conversation.handshake.flight = self.sizes.flight(&conversation.handshake);
    }

    pub fn is_searching(&self, side: Side) -> bool {
        self.streams[side as usize].is_searching()
    }

    pub fn memory(&self) -> usize {
        let held = |stream: &Stream| {
            stream.deframer.memory() + stream.ssl2_hello.capacity() + stream.preamble.memory()
        };
        self.streams.iter().map(held).sum::<usize>() + self.sizes.memory()
    }

    /// Takes note that bytes of a side were read, which may have completed the flight.
    fn count(&mut self, conversation: &Conversation, side: Side, count: usize) {
        let stream = &mut self.streams[side as usize];
        stream.owed = stream.owed.saturating_sub(count as u64);
        let Some(server) = conversation.client.map(Side::other) else { return };
        if side == server {
            self.sizes.count_server_bytes(count);
        }
        if let Stream { state: State::Records, remaining: 0, header_filled: 0, .. } =
            self.streams[server as usize]
        {
            self.sizes.pause();
        }
    }

    fn is_done(&self, conversation: &Conversation) -> bool {
        let is_stopped = |side: Side| self.streams[side as usize].state == State::Stopped;
        let Some(client) = conversation.client else {
            return Side::BOTH.into_iter().any(|side| self.streams[side as usize].searched >= MAX_PREAMBLE)
                || Side::BOTH.into_iter().all(is_stopped);
        };
        let server = &conversation.handshake.server;
        let awaits_flight = conversation.handshake.hidden == Some(Hidden::Tls13)
            && !self.sizes.is_whole()
            && server.as_ref().is_none_or(|hello| conversation.sealed.is_some() || !hello::resumes(hello));
        let server_is_read = is_stopped(client.other()) || conversation.is_settled() && !awaits_flight;
        let client_is_read = is_stopped(client) || conversation.handshake.client.is_some();
        server_is_read && client_is_read || self.waited > MAX_WAIT
    }

    fn search(&mut self, conversation: &mut Conversation, side: Side, input: &mut Cursor<'_>) {
        let stream = &mut self.streams[side as usize];
        let allowed = input.0.len().min(MAX_PREAMBLE - stream.searched);
        let mut window = Cursor(&input.0[..allowed]);
        let starts_turn = stream.search.is_at_turn();
        let start = stream.search.find(&mut window, conversation.is_server(side));
        let searched = input.take_up_to(allowed - window.0.len());
        stream.preamble.add(searched, starts_turn);
        stream.searched += searched.len();
        match start {
            Some(start @ [HANDSHAKE, ..]) => self.begin_records(conversation, side, start),
            Some([high, low, _, version_and_more @ ..]) => {
                stream.state = State::Ssl2Hello;
                stream.remaining = usize::from(u16::from_be_bytes([high & 0x7f, low])) - 4;
                stream.ssl2_hello = version_and_more.to_vec();
            }
            None if stream.searched == MAX_PREAMBLE => stream.state = State::Stopped,
            None => {}
        }
    }

    fn begin_records(&mut self, conversation: &mut Conversation, side: Side, start: Start) {
        let stream = &mut self.streams[side as usize];
        (stream.state, stream.header_filled, stream.remaining) = (State::Records, 0, 0);
        stream.is_doubtful = start[5] == messages::HELLO_REQUEST;
        self.read_record(conversation, side, &mut Cursor(&start));
    }

    /// Consumes input up to the end of the current record.
    fn read_record(&mut self, conversation: &mut Conversation, side: Side, input: &mut Cursor<'_>) {
        let (is_server, owed) = (conversation.is_server(side), self.streams[side.other() as usize].owed);
        let stream = &mut self.streams[side as usize];
        if stream.remaining == 0 {
            while stream.header_filled < stream.header.len() {
                let Some(byte) = input.u8() else { return };
                stream.header[stream.header_filled] = byte;
                stream.header_filled += 1;
            }
            stream.header_filled = 0;
            let [kind, major, _, high, low] = stream.header;
            stream.remaining = u16::from_be_bytes([high, low]).into();
            stream.read += stream.header.len() + stream.remaining;
            if !(CHANGE_CIPHER_SPEC..=HEARTBEAT).contains(&kind) || !matches!(major, 3 | 1) {
                return stream.lose_track(conversation, side, Hidden::Malformed);
            }
            if stream.read > MAX_STREAM {
                return stream.lose_track(conversation, side, Hidden::Limit);
            }
            match kind {
                CHANGE_CIPHER_SPEC if is_server => conversation.hide(Hidden::Resumed),
                APPLICATION_DATA if !is_server => self.sizes.answer(owed),
                APPLICATION_DATA if conversation.handshake.hidden == Some(Hidden::Tls13) => {
                    self.sizes.add(stream.remaining as u16);
                    conversation.keep_sealed(&stream.header);
                }
                APPLICATION_DATA => conversation.hide(Hidden::Incomplete),
                _ => {}
            }
        }
        let start = input.0;
        let payload = input.take_up_to(stream.remaining);
        stream.remaining -= payload.len();
        match stream.header[0] {
            HANDSHAKE => {
                let mut unread = Cursor(payload);
                stream.read_messages(conversation, side, &mut unread);
                // After a false start the search goes on from there, however much has arrived.
                if stream.state == State::Searching {
                    input.0 = &start[payload.len() - unread.0.len()..];
                }
            }
            APPLICATION_DATA if is_server => conversation.extend_sealed(payload),
            _ => {}
        }
    }
}

impl Stream {
    fn is_searching(&self) -> bool {
        self.state == State::Searching
            || self.state == State::Records && self.is_doubtful && !self.is_confirmed
    }

    fn read_messages(&mut self, conversation: &mut Conversation, side: Side, payload: &mut Cursor<'_>) {
        // Nothing in the clear matters after a client's hello, or after a server's certificate.
        let is_through = |conversation: &Conversation| {
            conversation.client == Some(side)
                || conversation.is_settled() && conversation.handshake.hidden != Some(Hidden::Tls13)
        };
        while !(payload.0.is_empty() || self.is_confirmed && is_through(conversation)) {
            let Some(message) = self.deframer.next(payload) else { continue };
            match message {
                // A client ignores this during a handshake.
                Message { kind: messages::HELLO_REQUEST, length: 0, .. } => continue,
                // With an anonymous or pre-shared-key suite, no certificate is coming.
                Message { kind: messages::SERVER_KEY_EXCHANGE | messages::SERVER_HELLO_DONE, .. } => {
                    conversation.hide(Hidden::Incomplete);
                }
                Message { kind: messages::NEW_SESSION_TICKET, .. } => conversation.hide(Hidden::Resumed),
                message => self.is_confirmed |= conversation.message(side, message),
            }
            if !self.is_confirmed {
                return self.lose_track(conversation, side, Hidden::Malformed);
            }
        }
    }

    fn read_ssl2_hello(&mut self, conversation: &mut Conversation, side: Side, input: &mut Cursor<'_>) {
        let piece = input.take_up_to(self.remaining);
        self.ssl2_hello.extend_from_slice(piece);
        self.remaining -= piece.len();
        if self.remaining == 0 {
            let hello = hello::ssl2_client(&std::mem::take(&mut self.ssl2_hello));
            self.is_confirmed = conversation.client_hello(side, hello);
            self.state = if self.is_confirmed { State::Records } else { State::Searching };
        }
    }

    /// Goes back to searching if what looked like a hello was none.
    fn lose_track(&mut self, conversation: &mut Conversation, side: Side, why: Hidden) {
        if !self.is_confirmed {
            (self.state, self.deframer) = (State::Searching, Deframer::default());
            return;
        }
        let was_settled = conversation.is_settled();
        self.stop(conversation, side);
        if conversation.is_server(side) && !was_settled {
            conversation.handshake.hidden = None;
            conversation.hide(why);
        }
    }

    /// Saves the whole certificates of a message that is cut short.
    fn stop(&mut self, conversation: &mut Conversation, side: Side) {
        self.state = State::Stopped;
        if let Some(message) = self.deframer.abandon().filter(|message| message.kind == messages::CERTIFICATE)
        {
            conversation.message(side, message);
        }
    }
}
