//! Channels between threads that share one compiled copy of the standard library's.
//!
//! That takes seconds to compile for each type of message, so these send every message in a box.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

type Message = Box<dyn Any + Send>;

pub(crate) struct Sender<T>(mpsc::Sender<Message>, PhantomData<fn(T)>);
pub(crate) struct Receiver<T>(mpsc::Receiver<Message>, PhantomData<fn() -> T>);

pub(crate) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    (Sender(sender, PhantomData), Receiver(receiver, PhantomData))
}

impl<T: Send + 'static> Sender<T> {
    /// Returns whether the receiver is still there.
    pub fn send(&self, message: T) -> bool {
        self.0.send(Box::new(message)).is_ok()
    }
}

fn unbox<T: 'static>(message: Message) -> T {
    *message.downcast().expect("both ends of a channel have one type")
}

impl<T: 'static> Receiver<T> {
    pub fn recv_timeout(&self, wait: Duration) -> Result<T, RecvTimeoutError> {
        self.0.recv_timeout(wait).map(unbox)
    }
}

/// It waits for each message, and ends when all senders are gone.
impl<T: 'static> Iterator for Receiver<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.recv().ok().map(unbox)
    }
}
