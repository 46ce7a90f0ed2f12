"""A suite of PyTorch benchmarks, timed by CUDA events on a GPU, or else by the host's clock."""

from functools import partial

import torch

from benchhouse import Benchmark, main

ON_GPU = torch.cuda.is_available()
TIMING = {"timer": "torch", "flush_l2": True} if ON_GPU else {}
random = partial(torch.rand, device="cuda" if ON_GPU else "cpu")


class TorchKernels(Benchmark):
    def benchmark_matmul(self):
        for n in (1024, 4096) if ON_GPU else (128, 512):
            work = partial(torch.matmul, random(n, n), random(n, n))
            self.measure(work, name="matmul", parameters={"n": n}, flops=2 * n**3, **TIMING)

    def benchmark_convolution(self):
        images, filters = random(8, 64, 56, 56), random(64, 64, 3, 3)
        work = partial(torch.conv2d, images, filters, padding=1)
        self.measure(work, name="convolution", flops=2 * filters.numel() * 8 * 56 * 56, **TIMING)

    def benchmark_softmax(self):
        scores = random(1024, 1024)
        work = partial(torch.softmax, scores, dim=1)
        self.measure(work, name="softmax", bytes_moved=2 * scores.nbytes, **TIMING)


if __name__ == "__main__":
    main()
