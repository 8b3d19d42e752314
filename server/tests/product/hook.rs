//! A webhook on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

pub struct Hook {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    calls: Receiver<(String, Value)>,
}

impl Hook {
    /// Gives these replies in turn, and then `200 OK`. Each may have headers after its status, an empty one hangs up,
    /// and `stall` waits until the caller does.
    pub fn new(replies: &'static [&'static str]) -> Self {
        let (listener, (sender, calls)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (stream, reply) in listener.incoming().zip(replies.iter().chain(std::iter::repeat(&"200 OK"))) {
                let mut stream = BufReader::new(stream.unwrap());
                let head: Vec<_> =
                    stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
                let length =
                    head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or_default()];
                if head.is_empty() || stream.read_exact(&mut body).is_err() {
                    continue;
                }
                let _ = sender.send((head[0].clone(), serde_json::from_slice(&body).unwrap_or_default()));
                if *reply == "stall" {
                    let _ = stream.read_to_end(&mut Vec::new());
                } else if !reply.is_empty() {
                    let _ =
                        write!(stream.get_mut(), "HTTP/1.1 {reply}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
                }
            }
        });
        Self { url, calls }
    }

    /// The first line and the body of each call since this was last asked.
    pub fn calls(&self) -> Vec<(String, Value)> {
        self.calls.try_iter().collect()
    }

    /// Waits for a call.
    pub fn next(&self) -> Value {
        self.calls.recv().unwrap().1
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.calls().into_iter().map(|(_, body)| body).collect()
    }
}
