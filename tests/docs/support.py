"""Invented messages to a shop's support desk, for the tutorial."""

from pathlib import Path

import numpy as np
import pandas as pd

# For each subject, what happened and what the customer asks.
SUBJECTS = {
    "late parcel": (
        "my parcel is late|the delivery is a week late|my late parcel has not arrived",
        "where is the courier|when will it arrive|can you send the tracking number",
    ),
    "damaged parcel": (
        "my parcel came damaged|the delivery box was crushed|I got a damaged parcel",
        "the courier broke the glass|can you replace it|please send a replacement",
    ),
    "double charge": (
        "my card was charged twice|there is a double charge on my card|a payment was taken twice",
        "please refund one payment|when do I get the refund|can I have my money back",
    ),
    "card declined": (
        "my card was declined|the checkout says card declined|my card payment was declined",
        "the bank says it is fine|how else can I pay|does the checkout take other cards",
    ),
    "password": (
        "I forgot my password|my account password does not work|I cannot log in to my account",
        "please send a reset link|how do I reset my password|the reset link has expired",
    ),
    "close account": (
        "I want to close my account|please close my account|I no longer log in to this account",
        "delete my personal data|erase my personal data too|how do I delete it for good",
    ),
    "voucher": (
        "my voucher code is rejected|the voucher code gives no discount|I have a gift voucher",
        "why is the discount missing|is the code still valid|can I get another voucher",
    ),
}
OPENINGS = "Hello, |Hi, |Good morning, |Sorry, but |Help, ||"


def messages(counts: list[int], seed: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(seed), []
    for subject in rng.permutation(np.repeat([*SUBJECTS], counts)).tolist():
        opening, what, wish = (rng.choice(own.split("|")) for own in (OPENINGS, *SUBJECTS[subject]))
        text = f"{opening}{what}, {wish}"
        rows.append((text[0].upper() + text[1:], subject))
    return pd.DataFrame(rows, columns=["message", "subject"])


def write_messages(folder: Path) -> None:
    """February has more late parcels, and a subject that January lacks."""
    january = messages([70, 60, 55, 50, 45, 40, 0], seed=0)
    january[["message"]].to_csv(folder / "january.csv", index=False)
    february = messages([150, 60, 55, 50, 45, 40, 50], seed=1)
    february[["message"]].to_csv(folder / "february.csv", index=False)
