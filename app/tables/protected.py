"""Column names that mark a protected attribute."""

import re
import unicodedata

# Whole words, with or without a plural s, so that `wage` and `trace` are safe from `age` and `race`.
_WORDS = """
    age aged ageband agegroup agerange born caste dob faith female hispanic immigrant indigenous latino lgbt lgbtq male
    married marriage race racial sex sexo sexual sexuality transgender yob
"""
# Parts that no innocent word starts or ends with, for names that are written as one word.
_STEMS = "birth|citizen|disabilit|disabled|ethnic|gender|marital|nationalit|nacionalit|pregnan|religio"
_PHRASES = "civil status|country of origin|national origin|native country|skin colou?r"
_PROTECTED = re.compile(rf"\b({'|'.join(_WORDS.split())})s?\b|\b({_STEMS}|{_PHRASES})|({_STEMS})(y|ity|n|ship)?\b")


def words(name: str) -> list[str]:
    """`dateOfBirth`, `DATE_OF_BIRTH` and `date of birth 2` all start with date, of, birth."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "replace").decode()
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", plain)]


def is_protected(name: str) -> bool:
    return _PROTECTED.search(" ".join(words(name))) is not None
