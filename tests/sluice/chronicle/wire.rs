use prost::Message;
use sluice::chronicle::wire::{Guid, NO_POSITION, Time, Verdict, position};
use uuid::Uuid;

#[test]
fn a_guid_travels_in_dotnet_byte_order() {
    let id: Uuid = "00112233-4455-6677-8899-aabbccddeeff".parse().unwrap();
    let guid = Guid { low: 0x6677_4455_0011_2233, high: 0xffee_ddcc_bbaa_9988 };
    assert_eq!((Guid::from(id), Uuid::from(guid)), (guid, id));
}

#[test]
fn the_unset_date_is_no_time() {
    let read = |text: &str| Time { value: text.into() }.timestamp().map(|time| time.to_string());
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
