// tercel._native: the C++ API as it is, with offsets in code points. The Python modules beside it
// check the arguments' types and give the public interface.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <optional>

#include "tercel/tercel.hpp"

namespace nb = nanobind;

namespace tercel::python {
namespace {

void raise_error(PyObject* type, const char* message) {
  // A message may quote a file name that is not UTF-8.
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message, std::strlen(message), "backslashreplace"));
  if (text.is_valid()) PyErr_SetObject(type, text.ptr());
}

void bind_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc("tercel.Error", "Any failure.", nullptr, nullptr);
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* error_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const std::bad_alloc&) {
          raise_error(static_cast<PyObject*>(error_type), "out of memory");
        } catch (const std::exception& error) {
          raise_error(static_cast<PyObject*>(error_type), error.what());
        }
      },
      type);
}

/// The UTF-8 form of a str, which lives as long as the str does.
std::string_view utf8_of(nb::handle text, const std::string& name) {
  if (!nb::isinstance<nb::str>(text))
    throw Error(ErrorCode::InvalidArgument,
                name + " must be a str, not " + Py_TYPE(text.ptr())->tp_name);
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes != nullptr) return {bytes, static_cast<size_t>(size)};
  const nb::python_error cause;
  throw Error(ErrorCode::InvalidArgument,
              name + " is not valid Unicode: " + nb::str(cause.value()).c_str());
}

/// Loads a T from a path in the file system's encoding.
template <class T, class... Settings>
void load(T* self, const nb::bytes& model, const Settings&... settings) {
  const std::string path(model.c_str(), model.size());
  const nb::gil_scoped_release released;
  new (self) T(path, settings...);
}

void bind_options(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(
          "__init__",
          [](Options* self, nb::handle device, nb::handle precision, int threads,
             bool cpu_fallback) {
            new (self)
                Options{std::string(utf8_of(device, "device")),
                        parse_precision(utf8_of(precision, "precision")), threads, cpu_fallback};
          },
          nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
}

ElementType element_type_named(std::string_view name) {
  for (int index = 0; index <= static_cast<int>(ElementType::Bool); ++index)
    if (const auto type = static_cast<ElementType>(index); name_of(type) == name) return type;
  throw Error(ErrorCode::InvalidArgument, "no tensor has the type " + std::string(name));
}

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list result;
  for (const TensorInfo& tensor : tensors)
    result.append(nb::make_tuple(tensor.name, name_of(tensor.type), tensor.shape));
  return result;
}

/// An input's name, type, shape and bytes.
using Feed = std::tuple<std::string, std::string, Shape,
                        nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;

/// Gives each output's shape and bytes. Integer inputs are copied, since they may be indices, which
/// another thread could change after they have been checked.
nb::list run(const Model& model, const std::vector<Feed>& feeds) {
  std::vector<Tensor> outputs;
  {
    const nb::gil_scoped_release released;
    std::vector<std::pair<std::string, Tensor>> inputs;
    inputs.reserve(feeds.size());
    for (const auto& [name, type, shape, bytes] : feeds) {
      const Tensor view = Tensor::view(element_type_named(type), shape, bytes.data());
      if (view.bytes().size() != bytes.size())
        throw Error(ErrorCode::InvalidArgument, "input '" + name + "' does not fill its shape");
      inputs.emplace_back(name, view.type() == ElementType::Float32 ? view : view.clone());
    }
    outputs = model.run(inputs);
  }
  nb::list result;
  for (Tensor& output : outputs) {
    const nb::capsule owner(new Tensor(output),
                            [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
    result.append(nb::make_tuple(
        output.shape(),
        nb::ndarray<nb::numpy, uint8_t>(output.data(), {output.bytes().size()}, owner)));
  }
  return result;
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("__init__", load<Model, Options>)
      .def("inputs", [](const Model& self) { return describe(self.inputs()); })
      .def("outputs", [](const Model& self) { return describe(self.outputs()); })
      .def("run", run);
}

/// A list of ids. Making an int for each would take a third as long as finding them, so the ints of
/// a vocabulary are made once, under the GIL, and kept.
nb::list list_of(const std::vector<int32_t>& ids) {
  constexpr size_t kMostKept = size_t{1} << 18;
  static auto* const kept = static_cast<PyObject**>(std::calloc(kMostKept, sizeof(PyObject*)));
  auto list = nb::steal<nb::list>(PyList_New(std::ssize(ids)));
  if (!list.is_valid() || kept == nullptr) throw std::bad_alloc();
  for (Py_ssize_t index = 0; index < std::ssize(ids); ++index) {
    const auto id = static_cast<size_t>(ids[index]);
    if (id < kMostKept && kept[id] == nullptr) kept[id] = nb::int_(id).release().ptr();
    PyList_SET_ITEM(list.ptr(), index,
                    id < kMostKept ? Py_NewRef(kept[id]) : nb::int_(id).release().ptr());
  }
  return list;
}

/// An Encoding with its texts, so that its offsets need converting only if they are read.
struct TextEncoding {
  Encoding encoding;
  nb::object owners[2];
  std::string_view texts[2];

  nb::list offsets() const {
    CodePointCounter counters[] = {CodePointCounter(texts[0]), CodePointCounter(texts[1])};
    nb::list result;
    for (size_t index = 0; index < encoding.offsets.size(); ++index) {
      const int8_t source = encoding.sources[index];
      const auto convert = [&](size_t byte) {
        return source < 0 ? 0 : counters[source].before(byte);
      };
      const size_t begin = convert(encoding.offsets[index].begin);
      result.append(nb::make_tuple(begin, convert(encoding.offsets[index].end)));
    }
    return result;
  }
};

TextEncoding encode(const Tokenizer& tokenizer, nb::handle text, nb::handle pair) {
  // Taking the GIL back can cost far more than a short text does.
  constexpr size_t kLongText = 1024;
  const bool paired = !pair.is_none();
  TextEncoding result{{},
                      {nb::borrow(text), nb::borrow(pair)},
                      {utf8_of(text, "the text"), paired ? utf8_of(pair, "the pair") : ""}};
  const auto& [first, second] = result.texts;
  std::optional<nb::gil_scoped_release> released;
  if (first.size() + second.size() >= kLongText) released.emplace();
  result.encoding = paired ? tokenizer.encode(first, second) : tokenizer.encode(first);
  released.reset();
  return result;
}

void bind_tokenizer(nb::module_& module) {
  nb::class_<TextEncoding>(module, "Encoding", "The tokens of a text or of a pair of texts.")
      .def_prop_ro("ids", [](const TextEncoding& self) { return list_of(self.encoding.ids); })
      .def_prop_ro("type_ids",
                   [](const TextEncoding& self) { return list_of(self.encoding.type_ids); })
      .def_prop_ro("offsets", &TextEncoding::offsets)
      .def("__len__", [](const TextEncoding& self) { return self.encoding.ids.size(); });
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__", load<Tokenizer>)
      .def("encode", encode, nb::arg().none(), nb::arg().none());
}

/// `questions` and `contexts` are tuples, which no other thread can change, of the same length.
nb::list answer(const QuestionAnswerer& answerer, const nb::tuple& questions,
                const nb::tuple& contexts, const AnswerOptions& options, nb::handle progress) {
  std::vector<Question> batch(questions.size());
  for (size_t index = 0; index < batch.size(); ++index) {
    const std::string place = batch.size() > 1 ? "index " + std::to_string(index) + ": " : "";
    batch[index] = {utf8_of(questions[index], place + "the question"),
                    utf8_of(contexts[index], place + "the context")};
  }

  std::vector<std::vector<Answer>> answers;
  {
    const nb::gil_scoped_release released;
    answers = answerer.answer(batch, options, [&](size_t done, size_t total) {
      const nb::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!progress.is_none()) progress(done, total);
    });
  }

  nb::list results;
  for (size_t index = 0; index < batch.size(); ++index) {
    CodePointCounter code_points(batch[index].context);
    nb::list found;
    for (const Answer& answer : answers[index]) {
      nb::dict entry;
      entry["answer"] = answer.text;
      entry["score"] = answer.score;
      entry["start"] = code_points.before(answer.span.begin);
      entry["end"] = code_points.before(answer.span.end);
      found.append(entry);
    }
    results.append(found);
  }
  return results;
}

void bind_question_answerer(nb::module_& module) {
  module.attr("DEFAULT_QA_MODEL") = QuestionAnswerer::kDefaultModel;
  nb::class_<AnswerOptions>(module, "AnswerOptions").def(nb::init<int, int, int, int, bool>());
  nb::class_<QuestionAnswerer>(module, "QuestionAnswerer")
      .def("__init__", load<QuestionAnswerer, Options>)
      .def("answer", answer, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace
}  // namespace tercel::python

NB_MODULE(_native, module) {
  using namespace tercel::python;
  // Objects that a daemon thread still holds at exit are no fault to report.
  nb::set_leak_warnings(false);
  module.attr("__version__") = tercel::version();
  bind_error(module);
  bind_options(module);
  bind_model(module);
  bind_tokenizer(module);
  bind_question_answerer(module);
}
