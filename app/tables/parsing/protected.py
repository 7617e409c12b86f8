"""Column names that mark a protected attribute."""

import re
import unicodedata

# Whole words, so that `wage` and `trace` are safe from `age` and `race`.
_WORDS = """
    age aged asian black born boy caste dob faith female genero geschlecht girl hispanic iep immigrant indigenous latino
    lgbt lgbtq male married marriage race racial raza sen sex sexe sexo sexual sexuality transgender yob
    alter cinsiyet edad ethnie etnia geslacht idade kjonn leeftijd raca sesso sukupuoli
"""
# What is often written as one word with them.
_BEFORE = "is|has|applicant|child|client|customer|father|mother|parent|patient|pupil|student|user"
_AFTER = "s|band|cat|category|cd|code|eth|group|grp|id|orientation|range|txt|type|years"
# Parts that no innocent word starts or ends with.
_STEMS = "birth|citizen|disabilit|disabled|ethnic|gender|marital|nationalit|nacionalit|pregnan|religio"
_STEMS += "|behinderung|discapacidad|familienstand|geboorte|geburt|nacimiento|naissance|nascimento|nascita|staatsang"
_PHRASES = "civil status|country of origin|national origin|native country|skin colou?r|special needs|(do|d o) b\\b"
_PHRASES += "|(estado|etat|stato) civil"
_PROTECTED = re.compile(
    rf"\b({_BEFORE})?({'|'.join(_WORDS.split())})({_AFTER})?\b|\b({_STEMS}|{_PHRASES})|({_STEMS})(y|ity|n|ship)?\b"
)


def words(name: str) -> list[str]:
    """`dateOfBirth`, `DATE_OF_BIRTH` and `date of birth 2` all start with date, of, birth."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", plain)]


def is_protected(name: str) -> bool:
    return _PROTECTED.search(" ".join(words(name))) is not None
