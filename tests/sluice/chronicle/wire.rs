use proptest::prelude::*;
use prost::Message;
use sluice::base::entries::{EVERY_LEVEL, has_at_most};
use sluice::chronicle::wire::fields::{Garbled, each, pick, stretch};
use sluice::chronicle::wire::{EventType, Guid, Identity, List, NO_POSITION, Observer, Verdict, position, timestamp};
use uuid::Uuid;

use crate::support::seeded;

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn fields_read_in_place_are_those_that_were_written(id in "\\PC{0,9}", types in prop::collection::vec("\\PC{0,200}", 0..4), next: u64, state: i32) {
        let event_types: Vec<_> = types.into_iter().map(|id| EventType { id, ..Default::default() }).collect();
        let only_types = Observer { event_types, ..Default::default() };
        let observer = Observer { id, next_sequence_number: next, running_state: state, ..only_types.clone() };
        let encoded = observer.encode_to_vec();
        let [id, position, variant] = pick(&encoded, [1, 6, 8]).unwrap();
        prop_assert_eq!((id.text(), position.number(), variant.variant()), (Ok(&*observer.id), Ok(next), Ok(state)));
        prop_assert_eq!(stretch(&encoded, 5), only_types.encode_to_vec());
        prop_assert_eq!(Vec::from_iter(each(&encoded, 5).map(|it| EventType::decode(it.unwrap()).unwrap())), observer.event_types);
    }

    #[test]
    fn bytes_are_garbled_in_place_exactly_when_they_do_not_decode(bytes in prop::collection::vec(0..48_u8, 0..12)) {
        let decodes = sluice::chronicle::wire::Empty::decode(&*bytes).is_ok();
        prop_assert_eq!(pick(&bytes, [99]).is_ok(), decodes);
        prop_assert!(decodes || each(&bytes, 1).last() == Some(Err(Garbled)));
    }
}

#[test]
fn a_guid_travels_in_dotnet_byte_order() {
    let id: Uuid = "00112233-4455-6677-8899-aabbccddeeff".parse().unwrap();
    let guid = Guid { low: 0x6677_4455_0011_2233, high: 0xffee_ddcc_bbaa_9988 };
    assert_eq!((Guid::from(id), Uuid::from(guid)), (guid, id));
}

#[test]
fn the_unset_date_is_no_time() {
    let read = |text: &str| timestamp(text).map(|time| time.to_string());
    assert_eq!(read("2031-05-06T09:00:00.1230000+02:00").as_deref(), Some("2031-05-06T07:00:00.123Z"));
    assert_eq!([read("0001-01-01T00:00:00.0000000+00:00"), read("")], [None, None]);
}

#[test]
fn markers_are_not_positions_and_zero_is() {
    assert_eq!([0, NO_POSITION - 3].map(position), [Some(0), Some(NO_POSITION - 3)]);
    assert_eq!([NO_POSITION - 2, NO_POSITION - 1, NO_POSITION].map(position), [None; 3]);
}

#[test]
fn an_absent_authorization_differs_from_a_false_one() {
    let read = |bytes: &[u8]| Verdict::decode(bytes).unwrap().is_authorized;
    assert_eq!([read(&[]), read(&[0x10, 0x00])], [None, Some(false)]);
}

#[test]
fn entries_are_counted_behind_a_group_and_down_a_chain_but_not_in_text() {
    let behind_a_group = [vec![0x7B, 0x7C], [0x0A, 0].repeat(12)].concat();
    assert_eq!([10, 11].map(|most| has_at_most(&behind_a_group, most, EVERY_LEVEL)), [false, true]);

    let chain = (0..50)
        .fold(Identity::default(), |other, _| Identity { on_behalf_of: Some(other.into()), ..Default::default() });
    assert!(!has_at_most(&chain.encode_to_vec(), 40, EVERY_LEVEL));

    let name = r#"{"Lines":[{"Sku":"a-1","Price":2.50},{"Sku":"b-2","Price":19.90}]}"#.repeat(20);
    let items = vec![Identity { name, ..Default::default() }; 100];
    assert!(has_at_most(&List { items }.encode_to_vec(), 200, EVERY_LEVEL));
}
