#include "Values.h"

#include <zeek/ID.h>

namespace zeek::plugin::Leafscore_Engine {

static StringValPtr Copy(leafscore_bytes bytes) {
    return make_intrusive<StringVal>(static_cast<int>(bytes.length), reinterpret_cast<const char*>(bytes.data));
}

leafscore_bytes Borrow(const StringVal* text) { return {text->Bytes(), static_cast<size_t>(text->Len())}; }

std::vector<leafscore_bytes> BorrowAll(Val* vector_of_string) {
    std::vector<leafscore_bytes> all;
    for ( const auto& item : vector_of_string->AsVectorVal()->RawVec() )
        if ( item )
            all.push_back(Borrow(item->AsString()));
    return all;
}

leafscore_endpoint Endpoint(const IPAddr& address, uint32_t port) {
    const uint32_t* words = nullptr;
    size_t count = address.GetBytes(&words);
    return {{reinterpret_cast<const uint8_t*>(words), count * sizeof(*words)}, static_cast<uint16_t>(port)};
}

// Null when the verdict has no such value.
static ValPtr Field(const leafscore_verdict* verdict, const char* name, TypeTag type) {
    uint32_t number = 0;
    if ( type == TYPE_COUNT || type == TYPE_BOOL ) {
        if ( leafscore_verdict_number(verdict, name, &number) != LEAFSCORE_OK )
            return nullptr;
        return type == TYPE_BOOL ? val_mgr->Bool(number != 0) : val_mgr->Count(number);
    }

    leafscore_bytes text;
    if ( leafscore_verdict_text(verdict, name, 0, &text) != LEAFSCORE_OK )
        return nullptr;
    if ( type == TYPE_STRING )
        return Copy(text);
    if ( type != TYPE_VECTOR )
        return nullptr;

    auto list = make_intrusive<VectorVal>(id::string_vec);
    do
        list->Append(Copy(text));
    while ( leafscore_verdict_text(verdict, name, list->Size(), &text) == LEAFSCORE_OK );
    return list;
}

RecordValPtr TakeVerdict(leafscore_verdict* verdict) {
    static const auto type = id::find_type<RecordType>("Leafscore::Verdict");
    auto record = make_intrusive<RecordVal>(type);
    for ( int field = 0; field < type->NumOrigFields(); ++field )
        if ( auto value = Field(verdict, type->FieldName(field), type->GetFieldType(field)->Tag()) )
            record->Assign(field, std::move(value));
    leafscore_verdict_free(verdict);
    return record;
}

VectorValPtr Counts(const leafscore_engine* engine) {
    static const auto type = id::find_type<RecordType>("Leafscore::Count");
    auto counts = make_intrusive<VectorVal>(id::find_type<VectorType>("Leafscore::Counts"));
    for ( leafscore_counter counter; leafscore_engine_counter(engine, counts->Size(), &counter) == LEAFSCORE_OK; ) {
        auto count = make_intrusive<RecordVal>(type);
        count->Assign(0, Copy(counter.name));
        count->Assign(1, Copy(counter.meaning));
        count->Assign(2, val_mgr->Count(counter.value));
        counts->Append(std::move(count));
    }
    return counts;
}

} // namespace zeek::plugin::Leafscore_Engine
