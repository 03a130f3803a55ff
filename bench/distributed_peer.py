"""One of two ranks of PyTorch's DistributedDataParallel, on gloo over loopback. It talks as peers.py does.

Usage: distributed_peer.py MODEL_STEM MEETING_FILE RANK
"""

import os
import sys

import torch
from peers import serve, torch_step
from torch.nn.parallel import DistributedDataParallel


def main(stem: str, meeting_file: str, rank: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", init_method=f"file://{meeting_file}", rank=rank, world_size=2)
    settings = {"gradient_as_bucket_view": True, "static_graph": True}
    serve(torch_step("channels-last", stem, 1, lambda model: DistributedDataParallel(model, **settings)))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
