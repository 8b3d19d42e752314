//! Servers on loopback that note what they are asked: one that passes it on to the store, and one that answers itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use percent_encoding::percent_decode_str;

/// Says that a download has begun, and is then told whether to go on with it or cut it.
type Hold = (Sender<()>, Receiver<bool>);

#[derive(Clone)]
pub struct Relay {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
    hold: Arc<Mutex<Option<Hold>>>,
}

fn is_download(request: &str) -> bool {
    request.starts_with("GET ") && !request.contains("list-type=2")
}

impl Relay {
    fn serving(serve: impl Fn(&Self, TcpStream) + Send + Clone + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { port: listener.local_addr().unwrap().port(), requests: Arc::default(), hold: Arc::default() };
        let own = relay.clone();
        spawn(move || {
            for client in listener.incoming().flatten() {
                let (own, serve) = (own.clone(), serve.clone());
                spawn(move || serve(&own, client));
            }
        });
        relay
    }

    pub fn to(port: u16) -> Self {
        Self::serving(move |relay, client| {
            if let Ok(store) = TcpStream::connect(("127.0.0.1", port)) {
                relay.pass_on(&client, &store);
            }
        })
    }

    /// `answer` is given the whole request, and gives the status, any headers after it, and the body.
    pub fn answering(answer: impl Fn(&str) -> (String, String) + Send + Clone + 'static) -> Self {
        Self::serving(move |relay, mut client| {
            let (mut reader, mut request) = (BufReader::new(&client), String::new());
            while reader.read_line(&mut request).unwrap() > 2 {}
            let length =
                request.lines().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let ((status, body), end) = (answer(&relay.note(request.as_bytes())), "Connection: close\r\n\r\n");
            write!(client, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n{end}{body}", body.len()).unwrap();
        })
    }

    fn note(&self, request: &[u8]) -> String {
        let request = percent_decode_str(&String::from_utf8_lossy(request)).decode_utf8_lossy().into_owned();
        self.requests.lock().unwrap().push(request.clone());
        request
    }

    fn pass_on(&self, client: &TcpStream, store: &TcpStream) {
        let held = Mutex::new(None);
        let copy = |mut from: &TcpStream, mut to: &TcpStream, goes_on: &dyn Fn(&[u8]) -> bool| {
            let mut buffer = vec![0; 64 << 10];
            let _ = to.set_nodelay(true);
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                if !goes_on(&buffer[..count]) || to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            [from, to].iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        };
        let ask = |bytes: &[u8]| {
            let is_request = ["GET /", "PUT /", "POST /", "DELETE /"].iter().any(|it| bytes.starts_with(it.as_bytes()));
            if is_request && is_download(&self.note(&bytes[..bytes.len().min(2000)])) {
                *held.lock().unwrap() = self.hold.lock().unwrap().take().map(|hold| (hold, 0));
            }
            true
        };
        let reply = |bytes: &[u8]| {
            let mut held = held.lock().unwrap();
            held.iter_mut().for_each(|(_, passed)| *passed += bytes.len());
            let due = held.take_if(|(_, passed)| *passed > 1 << 20);
            drop(held);
            due.is_none_or(|((begun, go_on), _): (Hold, usize)| begun.send(()).is_ok() && go_on.recv() == Ok(true))
        };
        std::thread::scope(|scope| {
            scope.spawn(|| copy(client, store, &ask));
            copy(store, client, &reply);
        });
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Since it was last asked.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The last part of the name of each object that was fetched, since it was last asked.
    pub fn downloads(&self) -> Vec<String> {
        let name = |request: &String| request.split('?').next().unwrap().rsplit('/').next().unwrap().to_owned();
        let mut names: Vec<_> = self.requests().iter().filter(|it| is_download(it)).map(name).collect();
        names.sort();
        names
    }

    /// Stops the next download after a megabyte, and gives the other ends of its [`Hold`].
    pub fn hold(&self) -> (Receiver<()>, Sender<bool>) {
        let ((begin, begun), (go, go_on)) = (channel(), channel());
        *self.hold.lock().unwrap() = Some((begin, go_on));
        (begun, go)
    }
}
