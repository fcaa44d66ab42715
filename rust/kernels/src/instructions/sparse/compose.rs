//! The pattern of a product of sparse matrices, without listing its terms (Gustavson 1978).

/// The distinct (i, j) for which some k has (i, k) on the left and (k, j) on the right. Each side is (firsts, seconds).
pub fn compose(left: [&[u32]; 2], right: [&[u32]; 2]) -> (Vec<u32>, Vec<u32>) {
    let ((left_starts, middles), (right_starts, ends)) = (by_first(left), by_first(right));
    let (mut seen_by, mut pairs) = (vec![u32::MAX; extent(right[1])], (Vec::new(), Vec::new()));
    for (i, own) in (0..).zip(left_starts.windows(2)) {
        for span in middles[own[0]..own[1]].iter().filter_map(|&k| right_starts.get(k as usize..k as usize + 2)) {
            for &j in &ends[span[0]..span[1]] {
                if std::mem::replace(&mut seen_by[j as usize], i) != i {
                    pairs.0.push(i);
                    pairs.1.push(j);
                }
            }
        }
    }
    pairs
}

fn extent(indices: &[u32]) -> usize {
    indices.iter().max().map_or(0, |&most| most as usize + 1)
}

/// A counting sort: where each first's pairs start, and their seconds.
fn by_first([firsts, seconds]: [&[u32]; 2]) -> (Vec<usize>, Vec<u32>) {
    let mut starts = vec![0; extent(firsts) + 1];
    firsts.iter().for_each(|&first| starts[first as usize] += 1);
    (1..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
    let mut sorted = vec![0; firsts.len()];
    for (&first, &second) in firsts.iter().zip(seconds) {
        starts[first as usize] -= 1;
        sorted[starts[first as usize]] = second;
    }
    (starts, sorted)
}
