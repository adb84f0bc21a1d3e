"""Compresses a message with a dictionary of the protocol's words, which both sides already have.

A message is too short to repeat itself, so deflate alone would save little. Nothing that is stored is packed,
and both sides run the same version, so the dictionary may change freely.
"""

import zlib

from fedload.errors import FedloadError

_WINDOW_BITS = -13  # The sign leaves out zlib's header and checksum, since HTTP gives a body's length.

# These are parts of usual messages, without their spaces. The most frequent come last, where they cost least.
_DICTIONARY = "".join(
    """
    {"result":{"kind":"failure","message":"","is_lasting":false},
    {"kind":"forecast","now":17,"model_run":"","global_model":"","retired":[],"feeders":true,"has_forecast":true,
    {"kind":"masked_counts","span":[17,"away":[],"withheld":[],"last_sum":17,"ahead":[17,"feeder":"",
    {"kind":"keys","terms":{"purpose":"train","size":1,"min_group":5,"noise":{"clip":0.1,"units":1,"variance":1,
    "length":1,"survivors":1,"is_repeatable":false}},{"kind":"shares","place":1,"keys":"","inbox":{"boxes":"",
    "silent":[]}},{"kind":"masked","numbers":"",{"kind":"unmask","dropped":[],"shares":"","kind":"masked_evaluate",
    "kind":"masked_train","kind":"private_finish","kind":"done"},"previous_day":"pinball":0.0,"coverage":7,
    {"seed":0,"layout":{"encoder":"profile","step":3600,"boundaries":[1,1],"columns":[],"known_ahead":[],
    "lookback":2016,"horizon":1,"at_midnight":false,"features":["recent","habits","follow_ups","calendar","inputs",
    "either_clock","trend","like_days","spread"],"clock":false,"fleet_scaling":[],"outliers":0.0,
    "keep_implausible":false,"max_gap":3,"min_samples":24},"summary":false}"model":{"name":"linear",
    "input_shape":[1,94],"horizon":1,"outputs":1,"hidden":[64,32],"l2":0.0,"batch_size":128,"runtime":"litert"},
    "layers":[{"name":"output","start":0,"size":95}],"explain":false,"rule":["fedavg",{"step":1.0}],
    "training":{"rounds":1,"clients_per_round":"all","epochs":1,"batch_size":128,"optimizer":"adam",
    "learning_rate":0.003,"epsilon":0.01,"decay":false,"target_rmse":0.0,"patience":0,"min_improvement":0.001,
    "deadline":600.0,"quorum":0.5,"max_share":0.5,"loss":"mse","huber_delta":1.0,"trainer":"standard",
    "selection":"random","mode":"sync","buffer":5,"staleness_exponent":0.5},"personalization":{"epochs":[5],
    "learning_rate":0.003,"checked":true,"private_layers":[],"private_statistics":false,"adaptive":true},
    "codecs":{"updates":["int8"],"models":["int8"],"keep":0.1},"naive":["last_value","week_mean"]}
    {"result":{"unit":"kW","timezone":"America/Europe/","step":3600,"start":1,"end":1,"data":"",
    "columns":[],"known_ahead":[]},"seconds":0.0,{"result":{"kind":"describe","unit":"kW","timezone":"
    {"result":{"kind":"survey","train":1,"validation":1,"test":1},"seconds":0.0
    {"result":{"kind":"finish","scores":{"validation":{"global":{"rmse":0.,"mae":0.,"wmape":,"mape":,"nrmse":0.,
    "r2":0.,"bias":-0.0,"points":,"zero_actuals":0.0,"peak_error":0.,"peak_hours":,"skill":0.},"personal":{"rmse":0.
    },"adaptive":{"rmse":0.},"last_value":{"rmse":0.},"week_mean":{"rmse":0.}},"test":{"global":{"rmse":0.
    }}},"csv_bytes":1,"compressed_bytes":1
    {"kind":"describe","id":"00000000-1","round":0}{"kind":"survey","id":"00000000-1","round":0,"layout":
    {"kind":"finish","id":"00000000-{"kind":"evaluate","id":"00000000-{"result":{"kind":"evaluate","rmse":0.
    {"result":{"kind":"train","loss":0.},"seconds":0.0,"bytes":[1
    {"kind":"train","id":"00000000-1","round":1,"after":1,"plan":"","model":"
    """.split()  # noqa: SIM905, the text is easier to read than a list
).encode()


def pack(content: bytes) -> bytes:
    compressor = zlib.compressobj(9, wbits=_WINDOW_BITS, zdict=_DICTIONARY)
    return compressor.compress(content) + compressor.flush()


def unpack_first(body: bytes, most: int) -> tuple[bytes, bytes]:
    """Unpacks the message at the start of a body, and also returns the bytes that follow it."""
    decompressor = zlib.decompressobj(_WINDOW_BITS, _DICTIONARY)
    try:
        content = decompressor.decompress(body, most + 1)
    except zlib.error:
        raise FedloadError("The packed message is damaged.") from None
    if len(content) > most or not decompressor.eof:
        raise FedloadError(f"The packed message is cut short, or holds more than {most:,} bytes.")
    return content, decompressor.unused_data
