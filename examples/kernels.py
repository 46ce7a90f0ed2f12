"""A suite of NumPy benchmarks that needs no GPU.

Run it with: benchhouse run -- python examples/kernels.py
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchhouse import Benchmark, OpInfo, main

random = np.random.default_rng(0)


class Kernels(Benchmark):
    def benchmark_matmul(self):
        for n in (128, 512):
            a, b = random.random((2, n, n), np.float32)
            matrix = {"dtype": "DT_FLOAT", "shape": {"dim": [{"size": n}, {"size": n}]}}
            self.measure(
                lambda a=a, b=b: a @ b,
                name="matmul",
                parameters={"n": n},
                flops=2 * n**3,
                bytes_moved=3 * a.nbytes,
                op_info=OpInfo(op="MatMul", inputs=[matrix, matrix]),
            )

    def benchmark_convolution(self):
        image = random.random((16, 58, 58), np.float32)
        filters = random.random((32, 16, 3, 3), np.float32)
        windows = sliding_window_view(image, (3, 3), axis=(1, 2))
        self.measure(
            lambda: np.tensordot(filters, windows, axes=[(1, 2, 3), (0, 3, 4)]),
            name="convolution",
            flops=2 * filters.size * 56 * 56,
        )

    def benchmark_softmax(self):
        scores = random.random((256, 1024), np.float32)

        def softmax():
            powers = np.exp(scores - scores.max(axis=1, keepdims=True))
            return powers / powers.sum(axis=1, keepdims=True)

        self.measure(softmax, name="softmax", bytes_moved=2 * scores.nbytes)


if __name__ == "__main__":
    main()
