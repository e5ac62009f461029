//! Counts its arguments, by way of a trait method, a closure and a good deal of the standard library.
use std::collections::HashMap;

struct Tally(HashMap<String, usize>);

trait Count {
    fn count(&mut self, word: String);
}

impl Count for Tally {
    #[inline(never)]
    fn count(&mut self, word: String) {
        *self.0.entry(word).or_insert(0) += 1;
    }
}

fn main() {
    let mut tally = Tally(HashMap::new());
    std::env::args().for_each(|word| tally.count(word));
    let mut counts: Vec<_> = tally.0.into_iter().collect();
    counts.sort();
    println!("{:?}", counts);
}
