//! Counts and sorts made-up words, for ever.
use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut state = 1u64;
    loop {
        let mut counts = HashMap::new();
        for _ in 0..50_000 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            *counts.entry(format!("w{:x}", state >> 50)).or_insert(0u32) += 1;
        }
        let ordered: BTreeMap<_, _> = counts.into_iter().collect();
        let mut ranked: Vec<_> = ordered.iter().collect();
        ranked.sort_by_key(|(_, count)| **count);
        println!("{:?}", ranked.last());
    }
}
