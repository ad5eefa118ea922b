#include "ir/dim.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace tercel {

enum class Dim::Function : uint8_t { Symbol, FloorDivide, Min, Max, Broadcast };

struct Dim::Atom {
  Function function;
  size_t symbol;
  Dim a;
  Dim b;
  std::string text;  // Orders and identifies atoms.
};

struct Dim::Term {
  using Factor = std::shared_ptr<const Atom>;

  static bool before(const Factor& a, const Factor& b) { return a->text < b->text; }
  bool same_factors(const Term& other) const {
    return std::ranges::equal(factors, other.factors,
                              [](const Factor& a, const Factor& b) { return a->text == b->text; });
  }

  int64_t coefficient;
  std::vector<Factor> factors;  // Sorted.
};

namespace {

[[noreturn]] void overflow() { fail(ErrorCode::InvalidArgument, "a size overflows 64 bits"); }

int64_t add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

int64_t multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

int64_t divide(int64_t a, int64_t b) {
  if (b == 0) fail(ErrorCode::InvalidArgument, "a size is divided by zero");
  if (b == -1) return multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Whether a >= b for certain. A huge constant, which exporters use for "to the end", is not
// subtracted from anything.
bool at_least(const Dim& a, const Dim& b) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  if (a.constant() && b.constant()) return *a.constant() >= *b.constant();
  if (a.constant() >= kHuge || (b.constant() && *b.constant() <= -kHuge)) return true;
  if (b.constant() >= kHuge || (a.constant() && *a.constant() <= -kHuge)) return false;
  return (a - b).is_nonnegative();
}

}  // namespace

Dim Dim::symbol(size_t index, std::string name) {
  return sum({{1, {std::make_shared<Atom>(Atom{Function::Symbol, index, 0, 0, std::move(name)})}}});
}

Dim Dim::of(Function function, const Dim& a, const Dim& b) {
  constexpr std::array kNames{"", "floordiv", "min", "max", "broadcast"};
  const std::string first = to_string(a);
  const std::string second = to_string(b);
  if (function != Function::FloorDivide && second < first) return of(function, b, a);
  std::string text =
      fmt::format("{}({}, {})", kNames[static_cast<size_t>(function)], first, second);
  return sum({{1, {std::make_shared<Atom>(Atom{function, 0, a, b, std::move(text)})}}});
}

Dim Dim::sum(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, Term::before);
  });
  Dim result;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = add(result.constant_, term.coefficient);
    } else if (!merged.empty() && merged.back().same_factors(term)) {
      merged.back().coefficient = add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

std::vector<Dim::Term> Dim::all_terms() const {
  std::vector<Term> terms = terms_ ? *terms_ : std::vector<Term>();
  if (constant_ != 0) terms.push_back({constant_, {}});
  return terms;
}

// The atom of a Dim that is one atom plus a constant.
const Dim::Atom* Dim::only_atom() const {
  if (!terms_ || terms_->size() != 1) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

std::optional<size_t> Dim::symbol_index() const {
  const Atom* atom = only_atom();
  if (atom == nullptr || atom->function != Function::Symbol || constant_ != 0) return std::nullopt;
  return atom->symbol;
}

bool Dim::is_nonnegative() const {
  const auto atom_is_nonnegative = [](const Term::Factor& atom) {
    return atom->function == Function::Max ? atom->a.is_nonnegative() || atom->b.is_nonnegative()
                                           : atom->a.is_nonnegative() && atom->b.is_nonnegative();
  };
  return constant_ >= 0 && (!terms_ || std::ranges::all_of(*terms_, [&](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, atom_is_nonnegative);
         }));
}

size_t Dim::complexity() const {
  if (!terms_) return 0;
  size_t total = 0;
  for (const Term& term : *terms_) {
    for (const auto& atom : term.factors) total += 1 + atom->a.complexity() + atom->b.complexity();
  }
  return total;
}

bool Dim::uses(FunctionRef<bool(size_t)> predicate) const {
  return terms_ && std::ranges::any_of(*terms_, [&](const Term& term) {
           return std::ranges::any_of(term.factors, [&](const Term::Factor& atom) {
             return atom->function == Function::Symbol
                        ? predicate(atom->symbol)
                        : atom->a.uses(predicate) || atom->b.uses(predicate);
           });
         });
}

int64_t Dim::evaluate_terms(std::span<const int64_t> symbols) const {
  const auto value_of = [&](const Atom& atom) {
    if (atom.function == Function::Symbol) return symbols[atom.symbol];
    const int64_t a = atom.a.evaluate(symbols);
    const int64_t b = atom.b.evaluate(symbols);
    if (atom.function == Function::FloorDivide) return divide(a, b);
    if (atom.function == Function::Broadcast) return a == 1 ? b : a;
    return atom.function == Function::Min ? std::min(a, b) : std::max(a, b);
  };
  int64_t total = constant_;
  for (const Term& term : *terms_) {
    int64_t value = term.coefficient;
    for (const auto& atom : term.factors) value = multiply(value, value_of(*atom));
    total = add(total, value);
  }
  return total;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ &&
         std::ranges::equal(*a.terms_, *b.terms_, [](const Dim::Term& x, const Dim::Term& y) {
           return x.coefficient == y.coefficient && x.same_factors(y);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.terms_ && !b.terms_) return add(a.constant_, b.constant_);
  std::vector<Dim::Term> terms = a.all_terms();
  std::ranges::move(b.all_terms(), std::back_inserter(terms));
  return Dim::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.terms_ && !b.terms_) return multiply(a.constant_, b.constant_);
  // Each product can square the number of terms, so a few in a row would never finish.
  if (a.complexity() * b.complexity() > 4096) {
    fail(ErrorCode::Unsupported, "a symbolic size is too complex");
  }
  std::vector<Dim::Term> terms;
  for (const Dim::Term& x : a.all_terms()) {
    for (const Dim::Term& y : b.all_terms()) {
      Dim::Term& term = terms.emplace_back(Dim::Term{multiply(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), Dim::Term::before);
    }
  }
  return Dim::sum(std::move(terms));
}

Dim floor_divide(const Dim& a, const Dim& b) {
  using Term = Dim::Term;
  if (b.constant() && (a.constant() || b == 0)) return divide(a.constant_, b.constant_);
  const std::vector<Term> divisor = b.all_terms();
  if (divisor.size() > 1 || divisor[0].coefficient < 0) {
    // Only a whole multiple, such as (12 * n + 24) / (n + 2), is worth finding.
    const int64_t ratio =
        a.terms_ && b.terms_ ? divide(a.terms_->front().coefficient, divisor[0].coefficient) : 0;
    return b * ratio == a ? ratio : Dim::of(Dim::Function::FloorDivide, a, b);
  }

  // The terms that the divisor divides exactly come out of the floor.
  const auto& [scale, factors] = divisor[0];
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (Term& term : a.all_terms()) {
    if (term.factors.empty() && factors.empty()) {
      whole.push_back({divide(term.coefficient, scale), {}});
      rest.push_back({(term.coefficient % scale + scale) % scale, {}});
    } else if (term.coefficient % scale == 0 &&
               std::ranges::includes(term.factors, factors, Term::before)) {
      Term& quotient = whole.emplace_back(Term{term.coefficient / scale, {}});
      std::ranges::set_difference(term.factors, factors, std::back_inserter(quotient.factors),
                                  Term::before);
    } else {
      rest.push_back(std::move(term));
    }
  }
  Dim quotient = Dim::sum(std::move(whole));
  const Dim remainder = Dim::sum(std::move(rest));
  if (remainder == 0 || (remainder.constant() && b.constant())) return quotient;

  // floor((floor(x / c) + k) / d) is floor((x + k * c) / (c * d)) for positive c and d.
  const Dim::Atom* inner = remainder.only_atom();
  if (inner && inner->function == Dim::Function::FloorDivide && inner->b.constant() > 0 &&
      b.constant()) {
    return quotient + floor_divide(inner->a + inner->b * remainder.constant_, inner->b * b);
  }
  return quotient + Dim::of(Dim::Function::FloorDivide, remainder, b);
}

Dim min(const Dim& a, const Dim& b) {
  return at_least(a, b) ? b : at_least(b, a) ? a : Dim::of(Dim::Function::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  return at_least(a, b) ? a : at_least(b, a) ? b : Dim::of(Dim::Function::Max, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  const auto absorbs = [](const Dim& whole, const Dim& part) {
    const Dim::Atom* atom = whole.constant_ == 0 ? whole.only_atom() : nullptr;
    // A table of positions that is cut to a sequence's length, min(512, n), gives way to n.
    const Dim::Atom* cut = part.constant_ == 0 ? part.only_atom() : nullptr;
    if (cut && cut->function == Dim::Function::Min &&
        ((cut->a == whole && cut->b.constant() > 0) ||
         (cut->b == whole && cut->a.constant() > 0))) {
      return true;
    }
    return part == 1 || part == whole || (whole.constant() && whole != 1) ||
           (atom && atom->function == Dim::Function::Broadcast &&
            (atom->a == part || atom->b == part));
  };
  return absorbs(a, b) ? a : absorbs(b, a) ? b : Dim::of(Dim::Function::Broadcast, a, b);
}

std::string to_string(const Dim& dim) {
  if (!dim.terms_) return std::to_string(dim.constant_);
  std::string text;
  for (const Dim::Term& term : dim.all_terms()) {
    const bool negative = term.coefficient < 0;
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    std::string monomial = std::to_string(term.coefficient).substr(negative);
    if (monomial == "1" && !term.factors.empty()) monomial.clear();
    for (const auto& atom : term.factors) monomial += (monomial.empty() ? "" : "*") + atom->text;
    text += monomial;
  }
  return text;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

std::optional<std::vector<int64_t>> constants_of(std::span<const Dim> dims) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : dims) {
    if (!dim.constant()) return std::nullopt;
    sizes.push_back(*dim.constant());
  }
  return sizes;
}

std::string to_string(std::span<const Dim> dims) {
  std::string text = "[";
  for (const Dim& dim : dims) text += (text.size() > 1 ? ", " : "") + to_string(dim);
  return text + "]";
}

}  // namespace tercel
